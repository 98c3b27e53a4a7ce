//! A model's name, without what gateways and clouds put around it.

pub struct ModelName {
    /// In lower case, with dashes for dots.
    pub bare: String,
    /// Bedrock's inference profile, such as `eu`. Empty if there is none.
    region: String,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl ModelName {
    /// Gateways put a vendor before the name, and Bedrock a region.
    pub fn parse(model: &str) -> ModelName {
        let lower = model.to_lowercase();
        let last = lower.rsplit('/').next().unwrap_or_default();
        let (region, bare) = last.split_once("anthropic.").unwrap_or(("", last));
        ModelName {
            bare: bare.replace('.', "-"),
            region: region.trim_end_matches('.').into(),
        }
    }

    /// Whether it is `known`, or a dated release of it.
    pub fn is(&self, known: &str) -> bool {
        let Some(rest) = self.bare.strip_prefix(&known.replace('.', "-")) else {
            return false;
        };
        let mut release_marks = ["-20", "-v1", "-latest", "@"].iter();
        rest.is_empty() || release_marks.any(|mark| rest.starts_with(mark))
    }

    /// What its region costs, as a multiple of the list price. None if that is not known.
    pub fn regional_factor(&self) -> Option<f64> {
        match self.region.as_str() {
            "" | "global" => Some(1.0),
            "us" | "eu" | "apac" | "au" | "ca" | "jp" => Some(1.1),
            _ => None,
        }
    }

    /// Its first two numbers, short of a date. None if it has no number.
    pub fn version(&self) -> Option<Version> {
        let parts = self.bare.split('-');
        // The `o` is that of `gpt-4o`.
        let numbers = parts.filter_map(|part| part.trim_end_matches('o').parse::<u32>().ok());
        let mut numbers = numbers.take_while(|number| *number < 100);
        Some(match numbers.next()? {
            // Azure writes GPT-3.5 so.
            35 => Version { major: 3, minor: 5 },
            major => Version {
                major,
                minor: numbers.next().unwrap_or(0),
            },
        })
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        self.version() >= Some(Version { major, minor })
    }
}
