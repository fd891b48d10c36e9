//! Asks a user's conversations to give back the tokens that they are not using.

use baton_protocol::error::Result;
use baton_protocol::ids::ConversationId;
use futures::future::join_all;

use super::account;
use super::list::{self, Listed};
use crate::ledger::books::Books;
use crate::ledger::client;
use crate::ledger::message::Page;

/// A lease lapses soon after its conversation goes idle, so those that hold one are at the head of the list.
const CONVERSATIONS_SEARCHED: usize = 200;

pub async fn recall(books: &Books, agent: &str, except: Option<&ConversationId>) -> Result<()> {
    let _recalling = books.recalling.lock().await;
    let account = account::load(&books.store)?;
    let Some(user) = &account.user else { return Ok(()) };
    let mut holders = account.recent.clone();
    for older in list::page(&books.store, &[], &Page { cursor: None, limit: CONVERSATIONS_SEARCHED })?.conversations {
        holders.extend(list::get_older(&books.store, &older.id)?);
    }
    let now = books.host.now();
    holders.retain(|it| it.entry().agent == agent && Some(&it.entry().id) != except && it.loan.is_worth_recalling(now));

    let ask = async |holder: &Listed| {
        let id = &holder.entry().id;
        let reply = client::recall_from_conversation(&*books.host, user.conversation_key(id)).await.ok();
        account::edit(books, |edit| {
            let heard = match reply.as_ref().and_then(|reply| reply.account.as_ref()) {
                Some(listing) => edit.hear(listing)?,
                None => edit.look_up(id)?,
            };
            let Some(mut listed) = heard else { return Ok(()) };
            listed.loan = listed.loan.after_recall(&holder.loan, reply.map(|reply| reply.still_needed), edit.now);
            edit.keep(listed)?;
            edit.send_summary_later()
        })
    };
    join_all(holders.iter().map(ask)).await.into_iter().collect()
}
