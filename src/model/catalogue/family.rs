//! What a name alone tells, so that a model newer than the table is still cached and given room to think.

use super::name::ModelName;
use super::{CacheRules, Caching, FlexOffer, ModelFacts, Tier};
use crate::model::address::is_numbered;
use crate::model::fault::says_any;

const UNKNOWN: ModelFacts = ModelFacts {
    cache: CacheRules {
        caching: Caching::Unknown,
        minimum: None,
        max_marks: 4,
        write: 1.0,
        read: 1.0,
        lifetime_seconds: u64::MAX,
    },
    price: None,
    standard_price: None,
    tier: Tier::Standard,
    flex: FlexOffer::Unknown,
    window: None,
    // A server that gives less says so, and is followed.
    output_limit: 64_000,
    reasons: false,
    takes_temperature: true,
    takes_effort: true,
};

/// What current Claude and GPT models give.
const LONG_OUTPUT: u64 = 128_000;

const MARKED_CACHE: CacheRules = CacheRules {
    caching: Caching::Explicit,
    write: 1.25,
    read: 0.1,
    lifetime_seconds: 300,
    ..UNKNOWN.cache
};

const AUTOMATIC_CACHE: CacheRules = CacheRules {
    caching: Caching::Implicit,
    read: 0.1,
    ..UNKNOWN.cache
};

pub fn facts(name: &ModelName) -> ModelFacts {
    let bare = name.bare.as_str();
    // Qwen's hosted models take marks; the open ones, which people serve themselves, have a size in their names.
    let is_hosted_qwen = bare.starts_with("qwen") && says_any(bare, &["-max", "-plus", "-flash"]);
    let is_deepseek = bare.starts_with("deepseek-v4") || bare.starts_with("deepseek-flash");
    match bare {
        _ if bare.contains("claude") => claude(name),
        _ if is_numbered(bare, "gpt-") || is_numbered(bare, "o") => openai(name),
        _ if bare.starts_with("gemini-") => gemini(name),
        _ if is_hosted_qwen => hosted_qwen(),
        _ if is_deepseek => deepseek(),
        _ => UNKNOWN,
    }
}

fn claude(name: &ModelName) -> ModelFacts {
    let is_since = |major, minor| name.version().is_none() || name.is_at_least(major, minor);
    let reasons = is_since(4, 7);
    let output_limit = if is_since(4, 6) {
        LONG_OUTPUT
    } else {
        UNKNOWN.output_limit
    };
    ModelFacts {
        cache: MARKED_CACHE,
        flex: FlexOffer::NotOffered,
        output_limit,
        reasons,
        takes_temperature: !reasons,
        takes_effort: is_since(4, 6) || name.bare.contains("opus-4-5"),
        ..UNKNOWN
    }
}

fn openai(name: &ModelName) -> ModelFacts {
    let automatic = CacheRules {
        caching: Caching::Affinity,
        minimum: Some(1024),
        lifetime_seconds: 1800,
        ..AUTOMATIC_CACHE
    };
    if is_numbered(&name.bare, "o") {
        return reasoning(automatic);
    }
    if !name.is_at_least(5, 0) {
        return ModelFacts {
            cache: automatic,
            flex: FlexOffer::NotOffered,
            takes_effort: false,
            ..UNKNOWN
        };
    }
    let marked = CacheRules {
        caching: Caching::ExplicitWithKey,
        write: MARKED_CACHE.write,
        ..automatic
    };
    let takes_marks = name.is_at_least(5, 6);
    ModelFacts {
        output_limit: LONG_OUTPUT,
        ..reasoning(if takes_marks { marked } else { automatic })
    }
}

fn gemini(name: &ModelName) -> ModelFacts {
    let cache = CacheRules {
        minimum: Some(4096),
        lifetime_seconds: 600,
        ..AUTOMATIC_CACHE
    };
    let output_limit = if name.is_at_least(4, 0) {
        LONG_OUTPUT
    } else {
        65_536
    };
    ModelFacts {
        output_limit,
        // Earlier ones take a budget of tokens, and no level.
        takes_effort: name.version().is_none() || name.is_at_least(3, 0),
        ..reasoning(cache)
    }
}

fn hosted_qwen() -> ModelFacts {
    let cache = CacheRules {
        minimum: Some(1024),
        ..MARKED_CACHE
    };
    ModelFacts { cache, ..UNKNOWN }
}

fn deepseek() -> ModelFacts {
    let cache = CacheRules {
        lifetime_seconds: 3600,
        ..AUTOMATIC_CACHE
    };
    ModelFacts {
        output_limit: LONG_OUTPUT,
        takes_temperature: true,
        ..reasoning(cache)
    }
}

fn reasoning(cache: CacheRules) -> ModelFacts {
    ModelFacts {
        cache,
        reasons: true,
        takes_temperature: false,
        ..UNKNOWN
    }
}
