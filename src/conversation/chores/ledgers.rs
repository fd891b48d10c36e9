//! Tells the ledgers what the conversation has done.

use baton_protocol::error::Result;
use baton_protocol::time::Instant;

use crate::conversation::driver::Driver;
use crate::conversation::stored::record::Totals;
use crate::ledger::{client, reservations};

pub async fn report(driver: &Driver) -> Result<Option<Instant>> {
    let host = &*driver.services.host;
    let (record, open_turns) =
        driver.read(|state| Ok((state.record.clone(), state.open_turn().into_iter().count())))?;
    let listing = record.listing(open_turns as u32);
    let totals = Totals { turns: listing.turns, tokens: listing.usage.total_tokens };
    if let Some(row) = client::report(host, &record.owner, listing).await?
        && record.counted != totals
    {
        client::copy_usage_to_operator(host, row).await?;
        driver.note_progress(|record| record.counted = totals)?;
    }
    if record.is_deleted() {
        client::unlist(host, &record.owner, record.id).await?;
    }
    Ok(None)
}

pub async fn settle(driver: &Driver) -> Result<Option<Instant>> {
    for reservation in driver.read(|state| Ok(state.record.outbox.unsettled.clone()))? {
        reservations::settle(&*driver.services.host, &reservation).await?;
        driver.note_progress(|record| record.outbox.unsettled.retain(|other| *other != reservation))?;
    }
    Ok(None)
}
