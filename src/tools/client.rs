//! A client tool runs in the browser, which answers the waiting turn with its output.

use baton_protocol::event::Runs;

use super::tool::ToolSource;

pub struct Client;

impl ToolSource for Client {
    fn runs(&self) -> Runs {
        Runs::Client
    }

    fn describe(&self) -> String {
        "in the browser".to_owned()
    }
}
