//! An exchange is one request to a provider, from sending it to its last event.

use std::rc::Rc;

use baton_engine::Progress;
use baton_protocol::error::Code;
use baton_protocol::ids::ResponseId;
use baton_protocol::time::{Duration, Instant, SECOND};
use baton_provider::decode::Decoder;
use baton_provider::fault::{Cause, Fault};
use baton_provider::model_api::Heard;
use baton_provider::reply::{InlineImage, Reply};
use baton_provider::server::Provider;
use futures::future::{Either, select};
use http::Method;

use super::requests;
use crate::allowance::{Share, Tenant};
use crate::platform::http::{Body, Incoming, Outgoing, header};
use crate::platform::{Host, Pending};

/// After the first delta, whatever arrives is gathered for this long and then handled at once.
const JOIN_FOR: Duration = Duration::from_millis(22);
const JOIN_BYTES: usize = 32 * 1024;
/// `advance` returns within this long of anything that is heard. In a longer silence it does not wake.
const TICK: Duration = SECOND;
const POLL_EVERY: Duration = Duration::from_secs(2);
const RECONNECTS: u32 = 6;
/// This much of a reply is not counted against the allowance, so that an ordinary answer never waits for room.
const ORDINARY_REPLY_BYTES: usize = 128 * 1024;
/// The decoder and the turn's draft each keep the text, in strings that grow by doubling.
const BYTES_HELD_FOR_EACH_STREAMED: usize = 3;
const ERROR_BODY_BYTES: usize = 64 * 1024;

pub struct Exchange {
    host: Rc<dyn Host>,
    provider: Rc<Provider>,
    is_background: bool,
    connection: Connection,
    /// One timer serves many reads, because each timer costs about as much as handling a delta.
    tick: Option<Pending<()>>,
    /// Nothing has been heard since the last tick.
    is_silent: bool,
    progress_at: Instant,
    /// The exchange fails if it makes no progress for this long. It may be shorter before the first event.
    patience: Duration,
    reconnects_without_progress: u32,
    decoder: Decoder,
    /// This counts what the decoder holds. The provider is slowed down while there is no room for more.
    share: Share,
    request_id: Option<String>,
}

enum Connection {
    Unsent(Outgoing),
    Streaming(Body),
    /// A background response has no open stream, and a new one will be asked for.
    Lost,
    /// A background response cannot be streamed, so it is fetched whole until it has finished.
    Polling,
}

impl Exchange {
    pub fn new(tenant: Tenant, provider: Rc<Provider>, request: Outgoing, is_background: bool) -> Self {
        Self { is_background, ..Self::with_connection(tenant, provider, Connection::Unsent(request)) }
    }

    /// Gives up sooner if the server has sent no event at all, where a healthy one would have.
    pub fn expecting_first_event_within(self, limit: Duration) -> Self {
        Self { patience: self.patience.min(limit), ..self }
    }

    /// Follows a background response from its start.
    pub fn rejoin(tenant: Tenant, provider: Rc<Provider>, response_id: ResponseId) -> Self {
        let mut exchange = Self::with_connection(tenant, provider, Connection::Lost);
        exchange.decoder.assembly.response_id = Some(response_id);
        exchange
    }

    fn with_connection(tenant: Tenant, provider: Rc<Provider>, connection: Connection) -> Self {
        Self {
            share: tenant.firm_share(),
            progress_at: tenant.host.now(),
            patience: provider.idle_timeout,
            decoder: Decoder::new(provider.api),
            host: tenant.host,
            provider,
            is_background: true,
            connection,
            tick: None,
            is_silent: false,
            reconnects_without_progress: 0,
            request_id: None,
        }
    }

    /// Waits until something has been heard, or a tick has passed. It gives the reply once that is whole.
    pub async fn advance(&mut self) -> Result<Option<Box<Reply>>, Fault> {
        let heard = match std::mem::replace(&mut self.connection, Connection::Lost) {
            Connection::Unsent(request) => self.open(request).await.map(|()| Heard::KeepAlive),
            Connection::Streaming(body) => self.read(body).await,
            Connection::Lost => Ok(self.reconnect().await),
            Connection::Polling => self.poll().await,
        };
        match heard {
            Ok(Heard::KeepAlive) => {}
            Ok(Heard::Progress) => {
                self.progress_at = self.host.now();
                self.patience = self.provider.idle_timeout;
                self.reconnects_without_progress = 0;
            }
            Ok(Heard::Finished(reply)) => {
                self.let_close();
                return Ok(Some(reply));
            }
            Err(fault) if self.can_resume(&fault) => {
                self.decoder.reconnect();
                self.reconnects_without_progress += 1;
            }
            Err(fault) => return Err(fault),
        }
        Ok(None)
    }

    /// Takes the updates that have arrived since it was last called.
    pub fn take_progress(&mut self) -> Progress {
        let assembly = &mut self.decoder.assembly;
        Progress {
            response_id: assembly.response_id.clone(),
            upstream_request_id: self.request_id.clone(),
            streamed_bytes: assembly.streamed_bytes,
            usage: assembly.usage_so_far(),
            updates: std::mem::take(&mut assembly.updates),
        }
    }

    /// Takes the images that have arrived since it was last called.
    pub fn take_images(&mut self) -> Vec<InlineImage> {
        std::mem::take(&mut self.decoder.assembly.images)
    }

    /// The wait is not the provider's silence, and only the turn's own deadline ends it.
    async fn make_room(&mut self) {
        let text_bytes = BYTES_HELD_FOR_EACH_STREAMED * self.decoder.assembly.streamed_bytes;
        let bytes = (text_bytes + self.decoder.unfinished_bytes()).saturating_sub(ORDINARY_REPLY_BYTES);
        if !self.share.try_resize(bytes) {
            while self.share.resize(bytes).await.is_err() {}
            self.progress_at = self.host.now();
        }
    }

    /// A background response goes on without us, so losing its stream is no reason to pay for another.
    fn can_resume(&self, fault: &Fault) -> bool {
        let is_lost = matches!(fault.code, Code::UpstreamDisconnected | Code::UpstreamTimeout)
            || (fault.cause == Cause::Transient && fault.http_status.is_some());
        let is_known = self.decoder.assembly.response_id.is_some();
        self.is_background && is_lost && is_known && self.reconnects_without_progress < RECONNECTS
    }

    async fn read(&mut self, mut body: Body) -> Result<Heard, Fault> {
        self.make_room().await;
        let idle_left = self.patience.saturating_sub(self.host.now().since(self.progress_at));
        if idle_left.is_zero() {
            // A silent background response may just be thinking, and polling can tell.
            self.connection = Connection::Polling;
            return Err(Fault::timeout(self.patience));
        }
        let wait = if self.is_silent { idle_left } else { idle_left.min(TICK) };
        let tick = self.tick.get_or_insert_with(|| self.host.sleep(wait));
        let has_ticked = matches!(select(tick, body.gathered(1)).await, Either::Left(_));
        if has_ticked || self.is_silent {
            self.tick = None;
        }
        self.is_silent = has_ticked;

        let mut heard = Heard::KeepAlive;
        if !has_ticked {
            if self.decoder.assembly.streamed_bytes > 0 {
                self.host.within(JOIN_FOR, body.gathered(JOIN_BYTES)).await;
            }
            match body.take().map_err(|_| Fault::disconnected())? {
                Some(bytes) => heard = self.decoder.feed(&bytes)?,
                None => return Ok(Heard::Finished(Box::new(self.decoder.close()?))),
            }
        }
        self.connection = Connection::Streaming(body);
        Ok(heard)
    }

    /// The end of the body follows its last event. Hanging up before that would lose the connection for reuse.
    fn let_close(&mut self) {
        if let Connection::Streaming(mut body) = std::mem::replace(&mut self.connection, Connection::Lost) {
            let host = self.host.clone();
            self.host.spawn(Box::pin(async move {
                host.within(TICK, body.gathered(JOIN_BYTES)).await;
            }));
        }
    }

    async fn reconnect(&mut self) -> Heard {
        if self.reconnects_without_progress > 2 {
            self.connection = Connection::Polling;
            return Heard::KeepAlive;
        }
        self.back_off().await;
        let last_event = self.decoder.assembly.sequence.map(|sequence| sequence.to_string());
        let mut query = vec![("stream", "true")];
        query.extend(last_event.as_deref().map(|sequence| ("starting_after", sequence)));
        if self.open(self.get_response(&query)).await.is_err() {
            self.connection = Connection::Polling;
        }
        Heard::KeepAlive
    }

    async fn poll(&mut self) -> Result<Heard, Fault> {
        self.connection = Connection::Polling;
        self.back_off().await;
        let reply = self.fetch(self.get_response(&[])).await?;
        if !reply.status().is_success() {
            return Err(self.refusal(reply).await);
        }
        let heard = self.read_snapshot(reply.into_body()).await?;
        if !matches!(heard, Heard::Finished(_)) {
            self.host.sleep(POLL_EVERY).await;
        }
        Ok(heard)
    }

    /// A snapshot can hold images, so it goes through the decoder a piece at a time, as the one line of an event.
    async fn read_snapshot(&mut self, mut body: Body) -> Result<Heard, Fault> {
        self.decoder.reconnect();
        self.decoder.feed(br#"data: {"type":"response.polled","response":"#)?;
        loop {
            self.make_room().await;
            let piece = self.host.within(self.patience, body.next_piece(JOIN_BYTES)).await;
            let Some(mut piece) = piece.and_then(Result::ok).ok_or_else(Fault::disconnected)? else {
                return self.decoder.feed(b"}\n\n");
            };
            piece.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
            self.decoder.feed(&piece)?;
        }
    }

    async fn back_off(&self) {
        if self.reconnects_without_progress > 1 {
            self.host.sleep(Duration::from_millis(250 << self.reconnects_without_progress)).await;
        }
    }

    fn get_response(&self, query: &[(&str, &str)]) -> Outgoing {
        let id = self.decoder.assembly.response_id.clone().unwrap_or_default();
        requests::to(&self.provider, Method::GET, &["responses", id.as_str()], query)
    }

    async fn open(&mut self, request: Outgoing) -> Result<(), Fault> {
        let reply = self.fetch(request).await?;
        if self.request_id.is_none() {
            let names = ["x-request-id", "apim-request-id", "request-id"];
            self.request_id = names.into_iter().find_map(|name| header(reply.headers(), name));
        }
        let content_type = header(reply.headers(), "content-type").unwrap_or_default();
        if !reply.status().is_success() || content_type.contains("json") || content_type.contains("html") {
            return Err(self.refusal(reply).await);
        }
        self.connection = Connection::Streaming(reply.into_body());
        self.progress_at = self.host.now();
        Ok(())
    }

    async fn fetch(&self, request: Outgoing) -> Result<Incoming, Fault> {
        let reply = self.host.within(self.patience, self.host.fetch(request)).await;
        reply.ok_or_else(|| Fault::timeout(self.patience))?.map_err(|_| Fault::disconnected())
    }

    async fn refusal(&self, mut reply: Incoming) -> Fault {
        match self.host.within(self.patience, reply.body_mut().read(ERROR_BODY_BYTES)).await {
            Some(body) => self.provider.api.rules().classify(&reply.map(|_| body.unwrap_or_default()), self.host.now()),
            None => Fault::timeout(self.patience),
        }
    }
}
