//! What a server's rejections have taught about it, and how later requests follow that. Their meaning stays the same.

use std::sync::LazyLock;

use serde_json::Value;

use super::fault::{self, says_any};
use super::message::{Message, Request, Step};
use super::provider::Format;
use super::wire::openai_chat::Echo;

/// A field that a server may not know.
#[derive(Clone, Copy, PartialEq)]
struct OptionalField {
    name: &'static str,
    /// The name to try instead. Without one, the field is left out.
    other_name: Option<&'static str>,
}

const fn droppable(name: &'static str) -> OptionalField {
    OptionalField {
        name,
        other_name: None,
    }
}

const OPTIONAL_FIELDS: [OptionalField; 6] = [
    droppable("stream_options"),
    droppable("temperature"),
    OptionalField {
        name: "max_tokens",
        other_name: Some("max_completion_tokens"),
    },
    droppable("max_completion_tokens"),
    droppable("include"),
    droppable("store"),
];

const ABOUT_ROLES: &[&str] = &[
    "after role 'tool'",
    "roles must alternate",
    "in the same turn",
];

/// What the model is made to say between a tool's result and a user's message.
static FILLER: LazyLock<Message> = LazyLock::new(|| {
    Message::Step(Step {
        text: "Noted.".into(),
        ..Step::default()
    })
});

#[derive(Default)]
pub struct Quirks {
    rejected_fields: Vec<OptionalField>,
    roles_must_alternate: bool,
    echo: Option<Echo>,
    /// The most output that the server has said it gives.
    output_limit: Option<u64>,
}

impl Quirks {
    pub fn max_output(&self, request: &Request) -> u64 {
        let limit = self.output_limit.unwrap_or(u64::MAX);
        request.max_output.min(limit)
    }

    pub fn fit_request<'a>(&self, request: &Request<'a>) -> Request<'a> {
        let mut messages = Vec::new();
        let mut follows_a_result = false;
        for &message in &request.messages {
            let is_users = matches!(message, Message::User(_));
            if self.roles_must_alternate && follows_a_result && is_users {
                messages.push(&*FILLER);
            }
            follows_a_result = matches!(message, Message::Step(step) if !step.calls.is_empty());
            messages.push(message);
        }
        Request {
            messages,
            max_output: self.max_output(request),
            ..*request
        }
    }

    pub fn fit_body(&self, body: &mut Value) {
        if let Some(echo) = self.echo {
            echo.apply(body);
        }
        let Some(fields) = body.as_object_mut() else {
            return;
        };
        for rejected in &self.rejected_fields {
            let value = fields.shift_remove(rejected.name);
            if let (Some(value), Some(other_name)) = (value, rejected.other_name) {
                fields.insert(other_name.into(), value);
            }
        }
    }

    /// Says what will change, if the rejection of `body` teaches something new.
    pub fn learn(
        &mut self,
        rejection: &str,
        format: Format,
        request: &Request,
        body: &Value,
    ) -> Option<String> {
        if let Some(limit) = fault::output_limit(rejection, self.max_output(request)) {
            self.output_limit = Some(limit);
            return Some(format!(
                "the server gives at most {limit} tokens of output; going on with that"
            ));
        }
        if !self.roles_must_alternate && says_any(rejection, ABOUT_ROLES) {
            self.roles_must_alternate = true;
            return Some("the server wants roles to alternate; going on that way".into());
        }
        let may_learn_echo = format == Format::Chat && self.echo.is_none();
        if may_learn_echo && let Some(echo) = Echo::asked_by(rejection) {
            self.echo = Some(echo);
            let wanted = match echo {
                Echo::Always => "reasoning on every step",
                Echo::Never => "no reasoning sent back",
            };
            return Some(format!("the server wants {wanted}; going on that way"));
        }
        self.learn_field(rejection, format, body)
    }

    fn learn_field(&mut self, rejection: &str, format: Format, body: &Value) -> Option<String> {
        let field = OPTIONAL_FIELDS.into_iter().find(|field| {
            let was_sent = body.get(field.name).is_some();
            let is_required = field.name == "max_tokens" && format == Format::Anthropic;
            let is_known = self.rejected_fields.contains(field);
            was_sent && !is_required && !is_known && names_field(rejection, field.name)
        })?;
        self.rejected_fields.push(field);
        let instead = field.other_name.unwrap_or("it left out");
        Some(format!(
            "the server rejects {}; going on with {instead}",
            field.name
        ))
    }
}

fn names_field(rejection: &str, name: &str) -> bool {
    let is_a_common_word = matches!(name, "include" | "store");
    if !is_a_common_word {
        return rejection.contains(name);
    }
    let mut openers = ["'", "\"", "`", ": ", "("].iter();
    openers.any(|opener| rejection.contains(&format!("{opener}{name}")))
}
