//! What is known of each model: its cache rules, limits and price. An unknown model still runs, at an unknown cost.

mod cache_rules;
mod family;
mod name;
mod price;
mod table;
mod terms;

pub use cache_rules::{CacheRules, Caching};
use name::ModelName;
pub use price::PriceList;
pub use table::PRICES_DATE;
use table::Row;
pub use terms::{Terms, Tier};

/// Whether a model's vendor has a flex tier for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FlexOffer {
    Offered,
    NotOffered,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelFacts {
    pub cache: CacheRules,
    /// On `tier`.
    pub price: Option<PriceList>,
    /// For a request that the server put on the standard tier after all.
    pub standard_price: Option<PriceList>,
    pub tier: Tier,
    pub flex: FlexOffer,
    pub window: Option<u64>,
    /// The longest reply that is worth asking for.
    pub output_limit: u64,
    /// Reasons unasked, within the output cap.
    pub reasons: bool,
    pub takes_temperature: bool,
    /// False only where it is known to take none.
    pub takes_effort: bool,
}

impl ModelFacts {
    /// On the standard tier, on the day of the price table.
    pub fn of(model: &str, own_price: Option<PriceList>) -> ModelFacts {
        let terms = Terms {
            own_price,
            ..Terms::standard(PRICES_DATE.start)
        };
        ModelFacts::under(model, &terms)
    }

    pub fn under(model: &str, terms: &Terms) -> ModelFacts {
        let name = ModelName::parse(model);
        let mut facts = family::facts(&name);
        facts.tier = terms.tier;
        if let Some(long_cache) = terms.long_cache {
            facts.cache.write = long_cache.write;
            facts.cache.lifetime_seconds = long_cache.lifetime_seconds;
        }
        if let Some(row) = table::find(&name) {
            facts.add_row(row, &name, terms);
        }
        if let Some(price) = terms.own_price {
            facts.cache.follow(&price);
            facts.price = Some(price);
            facts.standard_price = Some(price);
        }
        facts
    }

    fn add_row(&mut self, row: &Row, name: &ModelName, terms: &Terms) {
        self.window = Some(row.window);
        self.cache.minimum = Some(row.cache_minimum);
        let mut standard = row.price_at(terms.now);
        if let Some(long_cache) = terms.long_cache {
            standard.write = standard.input * long_cache.write;
        }
        let flex = row.flex.applied_to(standard);
        self.flex = match flex {
            Some(_) => FlexOffer::Offered,
            None => FlexOffer::NotOffered,
        };
        let on_tier = match terms.tier {
            Tier::Standard => Some(standard),
            Tier::Flex => flex,
        };
        self.cache.follow(&on_tier.unwrap_or(standard));
        if let Some(factor) = name.regional_factor()
            && !terms.has_unknown_surcharge
        {
            self.price = on_tier.map(|price| price.times(factor));
            self.standard_price = Some(standard.times(factor));
        }
    }

    /// The price of an output token, in input tokens. Five is typical.
    pub fn output_multiple(&self) -> f64 {
        match self.price {
            Some(price) if price.input > 0.0 => price.output / price.input,
            _ => 5.0,
        }
    }
}

#[cfg(test)]
mod tests;
