//! A finding is the verdict of one of doctor's checks, with its evidence.

use baton_protocol::json::{self, wire_name};
use baton_protocol::verify::{Check, Verdict};
use baton_provider::fault::{Cause, Fault};

pub const OTHER_API: &str = "Try this server's other API, with the provider's `api`.";

pub struct Finding {
    verdict: Verdict,
    evidence: String,
    advice: Option<String>,
}

impl Finding {
    pub fn pass(evidence: impl Into<String>) -> Self {
        Self { verdict: Verdict::Pass, evidence: evidence.into(), advice: None }
    }

    pub fn fail(evidence: impl Into<String>, advice: &str) -> Self {
        Self { verdict: Verdict::Fail, evidence: evidence.into(), advice: Some(advice.to_owned()) }
    }

    pub fn unsure(evidence: impl Into<String>) -> Self {
        Self { verdict: Verdict::Inconclusive, evidence: evidence.into(), advice: None }
    }

    pub fn named(self, name: String) -> Check {
        Check { name, verdict: self.verdict, evidence: self.evidence, advice: self.advice }
    }
}

/// A fault that is not what the probe looks for proves nothing, unless it is a refusal.
impl From<Fault> for Finding {
    fn from(fault: Fault) -> Self {
        if fault.cause == Cause::Transient {
            Self::unsure(describe(&fault))
        } else {
            Self::fail(describe(&fault), OTHER_API)
        }
    }
}

pub fn describe(fault: &Fault) -> String {
    let status = fault.http_status.map_or(wire_name(fault.code), |status| format!("HTTP {status}"));
    format!("{status}: {}", json::cut(&fault.message, 200))
}
