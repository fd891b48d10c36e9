//! Asks a user's conversations to give back the tokens that they are not using.

use std::collections::BTreeMap;

use baton_protocol::error::Result;
use baton_protocol::ids::ConversationId;
use baton_protocol::usage::Tokens;
use futures::future::join_all;

use super::journal::{self, Journal};
use super::list;
use crate::ledger::books::Books;
use crate::ledger::client;
use crate::ledger::lease::Loan;
use crate::ledger::message::{Page, Recall};

/// A lease lapses soon after its conversation goes idle, so those that hold one are at the head of the list.
const CONVERSATIONS_SEARCHED: usize = 200;

/// Makes room in the user's own budget for one conversation.
pub async fn make_room(books: &Books, agent: &str, asker: &ConversationId) -> Result<()> {
    let _recalling = books.recalling.lock().await;
    let (journal, now) = (journal::load(&books.store)?, books.host.now());
    let Some(user) = &journal.user else { return Ok(()) };
    let mut loans = loans(books, &journal, agent)?;
    loans.retain(|id, loan| id != asker && loan.is_worth_recalling(now));
    let recalls = loans.iter().map(|(id, loan)| recall(books, user.conversation_key(id), id, loan, None));
    join_all(recalls).await.into_iter().try_for_each(|recalled| recalled.map(drop))
}

/// Asks every conversation that may hold some of the shared budget, and gives how much of it they still need.
pub async fn for_operator(books: &Books, Recall { user_key, agent, advances, undecided }: &Recall) -> Result<Tokens> {
    let _recalling = books.recalling.lock().await;
    let (journal, now) = (journal::load(&books.store)?, books.host.now());
    let mut loans = loans(books, &journal, agent)?;
    let lent = journal.agents.get(agent).map(|standing| standing.outstanding.total(now)).unwrap_or_default();
    let not_found = loans.values().fold(lent, |rest, loan| rest - loan.unspent(now));
    for id in advances.keys() {
        loans.entry(id.clone()).or_default();
    }

    let ask = async |(id, loan): (&ConversationId, &Loan)| {
        let needed = recall(books, format!("{user_key}:{id}"), id, loan, undecided.clone()).await?;
        Ok(needed.unwrap_or_else(|| loan.unspent(now) + advances.get(id).copied().unwrap_or_default()))
    };
    let needs: Vec<Result<Tokens>> = join_all(loans.iter().map(ask)).await;
    needs.into_iter().try_fold(not_found, |sum, needed| Ok(sum + needed?))
}

fn loans(books: &Books, journal: &Journal, agent: &str) -> Result<BTreeMap<ConversationId, Loan>> {
    let mut holders = journal.recent.clone();
    for older in list::page(&books.store, &[], &Page { cursor: None, limit: CONVERSATIONS_SEARCHED })?.conversations {
        holders.extend(list::get_older(&books.store, &older.id)?);
    }
    let now = books.host.now();
    holders.retain(|listed| listed.entry().agent == agent && listed.loan.unspent(now) > Tokens::ZERO);
    Ok(holders.iter().map(|listed| (listed.entry().id.clone(), listed.loan)).collect())
}

/// Gives what the conversation still needs of the shared budget, or None if it did not reply.
async fn recall(
    books: &Books,
    key: String,
    id: &ConversationId,
    loan: &Loan,
    undecided: Option<String>,
) -> Result<Option<Tokens>> {
    let reply = client::recall_from_conversation(&*books.host, key, undecided).await.ok();
    journal::edit(books, |edit| {
        let heard = match reply.as_ref().and_then(|reply| reply.news.as_ref()) {
            Some(listing) => edit.hear(listing)?,
            None => None,
        };
        let Some(mut listed) = heard.map_or_else(|| edit.look_up(id), |heard| Ok(Some(heard)))? else { return Ok(()) };
        let still_needed = reply.as_ref().map(|reply| reply.still_needed + reply.undecided);
        listed.loan = listed.loan.after_recall(loan, still_needed, edit.now);
        edit.keep(listed)?;
        edit.send_bulletin_later()
    })?;
    Ok(reply.map(|reply| reply.still_needed))
}
