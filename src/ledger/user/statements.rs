//! Answers a conversation's statement: counts what it used, and grants what it asks for.

use baton_protocol::error::{Error, Result};
use baton_protocol::usage::Tokens;

use super::journal::{self, Edit};
use super::list::Listed;
use super::{bulletins, recalls};
use crate::ledger::books::Books;
use crate::ledger::lease::Wish;
use crate::ledger::message::{Presence, Statement, Verdict};

/// A conversation is lent at most half of what its user has free, beyond what it needs.
const PARTS: u64 = 2;

pub async fn receive(books: &Books, statement: Statement) -> Result<Verdict> {
    if statement.is_urgent() {
        answer_at_once(books, &statement).await
    } else {
        answer_at_leisure(books, &statement).await
    }
}

/// A user is waiting, so this makes one write, and asks no other object unless the budget is short.
async fn answer_at_once(books: &Books, statement: &Statement) -> Result<Verdict> {
    let entry = &statement.listing.entry;
    let answer = |may_recall| {
        journal::edit(books, |edit| {
            let verdict = match count(edit, statement)? {
                Some(listed) => decide(edit, statement, listed, may_recall)?,
                None => return Err(Error::not_found("conversation")),
            };
            edit.send_bulletin_later()?;
            Ok(verdict)
        })
    };
    if let Some(verdict) = answer(true)? {
        return Ok(verdict);
    }
    recalls::make_room(books, &entry.agent, &entry.id).await?;
    Ok(answer(false)?.unwrap_or(Verdict::Noted))
}

/// Nobody is waiting, so the journal's own lease is topped up first if it is low.
async fn answer_at_leisure(books: &Books, statement: &Statement) -> Result<Verdict> {
    let entry = &statement.listing.entry;
    let renew = |edit: &mut Edit| {
        let verdict = match count(edit, statement)? {
            Some(listed) => decide(edit, statement, listed, false)?,
            None => None,
        };
        Ok(verdict.unwrap_or(Verdict::Noted))
    };
    let (mut verdict, is_overdrawn, must_send_bulletin) = journal::edit(books, |edit| {
        let verdict = renew(edit)?;
        let must_send_bulletin = bulletins::must_send_now(edit, &entry.agent);
        if !must_send_bulletin {
            edit.send_bulletin_later()?;
        }
        Ok((verdict, edit.room(&entry.agent, Tokens::ZERO)?.is_overdrawn(), must_send_bulletin))
    })?;
    if must_send_bulletin {
        verdict = bulletins::send_and_then(books, renew).await?.1;
    }
    if is_overdrawn {
        recalls::make_room(books, &entry.agent, &entry.id).await?;
    }
    Ok(verdict)
}

/// A new conversation is not yet kept, since it must not be listed if it is refused.
fn count(edit: &mut Edit, statement: &Statement) -> Result<Option<Listed>> {
    let entry = &statement.listing.entry;
    let listed_since = edit.look_up(&entry.id)?.map(|listed| listed.entry().created_at);
    // A first statement may be repeated, or arrive after its sender has given up and the id has been used again.
    let is_new = statement.presence == Presence::New && listed_since < Some(entry.created_at);
    if !is_new && listed_since != Some(entry.created_at) {
        return Ok(None);
    }
    edit.journal.user = Some(statement.user.clone());
    let (limits, wish) = statement.lease.unwrap_or_default();
    let standing = edit.agent(&entry.agent);
    standing.limits = limits;
    standing.wanted = wish.wanted;
    if is_new {
        edit.unlist(&entry.id, None)?;
        return Ok(Some(Listed::new(statement.listing.clone())));
    }

    let Some(mut listed) = edit.hear(&statement.listing)? else { return Ok(None) };
    if statement.presence == Presence::Deleted {
        edit.unlist(&entry.id, None)?;
        return Ok(None);
    }
    listed.is_hidden |= statement.presence == Presence::Hidden;
    edit.keep(listed.clone())?;
    Ok(Some(listed))
}

/// Gives None if other conversations should first be asked to give back what they do not need.
fn decide(edit: &mut Edit, statement: &Statement, mut listed: Listed, may_recall: bool) -> Result<Option<Verdict>> {
    if let Some(upload) = statement.upload {
        let taken = edit.journal.file_bytes + edit.journal.uploads.held_for_others(&listed.entry().id, edit.now);
        if taken + upload.bytes > upload.quota_mb.saturating_mul(1 << 20) {
            return Ok(Some(Verdict::OverQuota));
        }
    }
    let mut verdict = Verdict::Noted;
    if let Some((_, wish)) = statement.lease {
        let own = listed.loan.unspent(edit.now);
        let room = edit.room(&listed.entry().agent, own)?;
        if may_recall && room.after_lending(wish.held).could_use_recall(wish) && room.lent > Tokens::ZERO {
            return Ok(None);
        }
        verdict = match room.after_lending(wish.held).offer(wish, own - wish.held, PARTS) {
            Ok(allowed) => lend(edit, &mut listed, wish, allowed, room.lent),
            Err(shortage) => return Ok(Some(Verdict::Short(shortage))),
        };
    }
    if let Some(upload) = statement.upload {
        edit.journal.uploads.hold(&statement.listing, upload, edit.now);
    }
    edit.keep(listed)?;
    Ok(Some(verdict))
}

/// The user's own budget allows this much. It must also come out of the journal's lease of the shared budget.
fn lend(edit: &mut Edit, listed: &mut Listed, wish: Wish, allowed: Tokens, lent_to_others: Tokens) -> Verdict {
    let now = edit.now;
    let standing = edit.agent(&listed.entry().agent);
    let leased = standing.lease.left(standing.spent, standing.limits, now) - lent_to_others - wish.held;
    let covered = if standing.limits.has_shared() { allowed.min(leased) } else { allowed };
    let (lent, verdict) = if covered < wish.needed {
        (allowed, Verdict::NeedsAdvance(allowed))
    } else {
        (covered, Verdict::Granted(covered))
    };
    listed.loan = listed.loan.granted(wish.held + lent, wish.held + wish.needed, now);
    verdict
}
