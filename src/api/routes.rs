//! Every route. An operation's group decides who may call it, so none can be added without a check.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use baton_protocol::error::{Code, Error, Result};
use http::Method;
use percent_encoding::percent_decode_str;

use crate::access::rate::Activity;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Public(Public),
    User(User),
    Admin(Admin),
}

#[derive(Clone, Copy, Debug)]
pub enum Public {
    Health,
    IssueVisitorToken,
}

#[derive(Clone, Copy, Debug)]
pub enum User {
    ListAgents,
    ListConversations,
    ReadHistory,
    Rename,
    Delete,
    StartTurn,
    ReadEvents,
    CancelTurn,
    AnswerTurn,
    ReadFile,
    ChatSend,
    ChatResume,
    ChatMessages,
    ChatStop,
}

#[derive(Clone, Copy, Debug)]
pub enum Admin {
    ReadConfig,
    ListPointers,
    ReadPointer,
    SetSettings,
    ListUserConversations,
    ReadUserHistory,
    ReadTrace,
    ListReviews,
    AnswerReview,
    ReadUsage,
    ExportUser,
    EraseUser,
    Doctor,
    Compare,
}

pub static ROUTES: &[(&str, &str, Operation)] = {
    use Operation::{Admin as A, Public as P, User as U};
    &[
        ("GET", "/health", P(Public::Health)),
        ("POST", "/v1/visitors", P(Public::IssueVisitorToken)),
        ("GET", "/v1/agents", U(User::ListAgents)),
        ("GET", "/v1/conversations", U(User::ListConversations)),
        ("GET", "/v1/conversations/{id}", U(User::ReadHistory)),
        ("PATCH", "/v1/conversations/{id}", U(User::Rename)),
        ("DELETE", "/v1/conversations/{id}", U(User::Delete)),
        ("POST", "/v1/conversations/{id}/turns", U(User::StartTurn)),
        ("GET", "/v1/conversations/{id}/turns/{turn}/events", U(User::ReadEvents)),
        ("POST", "/v1/conversations/{id}/turns/{turn}/cancel", U(User::CancelTurn)),
        ("POST", "/v1/conversations/{id}/turns/{turn}/answers", U(User::AnswerTurn)),
        ("GET", "/v1/conversations/{id}/files/{file}", U(User::ReadFile)),
        ("POST", "/v1/ai-sdk/{agent}", U(User::ChatSend)),
        ("GET", "/v1/ai-sdk/{agent}/{id}/stream", U(User::ChatResume)),
        ("GET", "/v1/ai-sdk/{agent}/{id}/messages", U(User::ChatMessages)),
        ("POST", "/v1/ai-sdk/{agent}/{id}/stop", U(User::ChatStop)),
        ("GET", "/v1/admin/config", A(Admin::ReadConfig)),
        ("GET", "/v1/admin/pointers", A(Admin::ListPointers)),
        ("GET", "/v1/admin/reviews", A(Admin::ListReviews)),
        ("GET", "/v1/admin/usage", A(Admin::ReadUsage)),
        ("POST", "/v1/admin/doctor", A(Admin::Doctor)),
        ("POST", "/v1/admin/compare", A(Admin::Compare)),
        ("DELETE", "/v1/admin/users/{user}", A(Admin::EraseUser)),
        ("GET", "/v1/admin/users/{user}/export", A(Admin::ExportUser)),
        ("GET", "/v1/admin/users/{user}/conversations", A(Admin::ListUserConversations)),
        ("GET", "/v1/admin/users/{user}/conversations/{id}", A(Admin::ReadUserHistory)),
        ("GET", "/v1/admin/users/{user}/conversations/{id}/pointer", A(Admin::ReadPointer)),
        ("PUT", "/v1/admin/users/{user}/conversations/{id}/settings", A(Admin::SetSettings)),
        ("GET", "/v1/admin/users/{user}/conversations/{id}/turns/{turn}/trace", A(Admin::ReadTrace)),
        ("POST", "/v1/admin/users/{user}/conversations/{id}/turns/{turn}/answers", A(Admin::AnswerReview)),
    ]
};

impl Public {
    pub fn activity(self) -> Activity {
        match self {
            Self::Health => Activity::Browsing,
            Self::IssueVisitorToken => Activity::Spending,
        }
    }
}

impl User {
    /// The match has no catch-all, so that a new route must be given a rate limit.
    pub fn activity(self) -> Activity {
        use User::*;
        match self {
            StartTurn | AnswerTurn | ChatSend => Activity::Spending,
            ReadEvents | ChatResume | CancelTurn | ChatStop => Activity::Following,
            ListAgents | ListConversations | ReadHistory | Rename | Delete | ReadFile | ChatMessages => {
                Activity::Browsing
            }
        }
    }
}

impl Admin {
    /// The other operations stay open while the configuration is wrong, so that the operator can look into it.
    pub fn needs_valid_config(self) -> bool {
        use Admin::*;
        match self {
            SetSettings | AnswerReview | Doctor | Compare => true,
            ReadConfig
            | ListPointers
            | ReadPointer
            | ListUserConversations
            | ReadUserHistory
            | ReadTrace
            | ListReviews
            | ReadUsage
            | ExportUser
            | EraseUser => false,
        }
    }
}

/// This maps each of a path's placeholders to its decoded value.
pub type Placeholders = BTreeMap<String, String>;

/// The router finds a path's pattern. A pattern that is in the table twice is simply refused the second time.
static ROUTER: LazyLock<matchit::Router<&'static str>> = LazyLock::new(|| {
    let mut router = matchit::Router::new();
    for (_, pattern, _) in ROUTES {
        router.insert(*pattern, *pattern).ok();
    }
    router
});

pub fn find(method: &Method, path: &str) -> Result<(Operation, Placeholders)> {
    // A doubled or trailing slash does no harm.
    let path: String =
        path.split('/').filter(|segment| !segment.is_empty()).flat_map(|segment| ["/", segment]).collect();
    let found = ROUTER.at(&path).map_err(|_| Error::not_found("route"))?;
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let candidates = || ROUTES.iter().filter(|(_, pattern, _)| pattern == found.value);
    let Some((.., operation)) = candidates().find(|(allowed, ..)| *allowed == method) else {
        let allowed: Vec<_> = candidates().map(|(allowed, ..)| *allowed).collect();
        return Err(Code::MethodNotAllowed.because(format!("This route takes {}.", allowed.join(", "))));
    };
    let decode =
        |(name, value): (&str, &str)| (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned());
    Ok((*operation, found.params.iter().map(decode).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_in_the_table_can_be_reached() {
        for (method, pattern, operation) in ROUTES {
            let path = pattern.replace('{', "a%20").replace('}', "");
            let (found, placeholders) = find(&method.parse().unwrap(), &format!("/{path}/")).unwrap();
            assert_eq!(format!("{found:?}"), format!("{operation:?}"));
            assert!(placeholders.iter().all(|(name, value)| *value == format!("a {name}")), "{placeholders:?}");
            assert_eq!(placeholders.len(), pattern.matches('{').count());
        }
    }
}
