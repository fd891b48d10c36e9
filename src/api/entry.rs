//! Every request comes in here. This finds its route, and checks that the caller may use it.

use std::rc::Rc;

use baton_protocol::error::{Code, Result};
use baton_protocol::identity::Caller;
use baton_protocol::ids::RequestId;
use http::Method;

use super::cors::Origin;
use super::params::{self, Params};
use super::received::{Handling, Received};
use super::routes::{self, Operation};
use super::{admin, user};
use crate::access::token;
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::platform::http::Request;
use crate::{ledger, reply, upload};

pub async fn handle(host: Rc<dyn Host>, deployment: Rc<Deployment>, request: Request) -> Handling {
    announce_retention(&host, &deployment);
    let request_id = RequestId::new(format!("req_{}", host.nonce()));
    let origin = Origin::of(&request, &deployment.config);
    let mut reply_headers = origin.headers(&deployment.config);
    reply_headers.push(("x-request-id".to_owned(), request_id.to_string()));
    let mut received = Received { host, deployment, request, request_id, reply_headers };

    let response = match route(&mut received, &origin).await {
        Ok(Handling::Reply(response)) => response,
        Ok(forward) => return forward,
        Err(error) => {
            let refusal = reply::failure(&*received.host, &error, &received.request_id);
            upload::refuse_gently(received.host, refusal, received.request.into_body())
        }
    };
    Handling::Reply(reply::with_headers(response, received.reply_headers))
}

/// A Worker runs no code when it is deployed, so each isolate's first request stands in for that.
fn announce_retention(host: &Rc<dyn Host>, deployment: &Rc<Deployment>) {
    if deployment.has_announced_retention.get() {
        return;
    }
    deployment.has_announced_retention.set(true);
    if !deployment.config.retention_periods().is_empty() {
        let (sender, deployment) = (host.clone(), deployment.clone());
        host.spawn(Box::pin(async move {
            deployment.has_announced_retention.set(ledger::client::check_retention(&*sender).await.is_ok());
        }));
    }
}

async fn route(received: &mut Received, origin: &Origin) -> Result<Handling> {
    if received.request.method() == Method::OPTIONS {
        return origin.preflight(&received.request).map(Handling::Reply);
    }
    let (operation, placeholders) = routes::find(received.request.method(), received.request.uri().path())?;
    let params = Params::new(&received.request, placeholders);
    let mut handling = match operation {
        Operation::Public(operation) => user::handle_public(received, operation).await.map(Handling::Reply),
        Operation::User(operation) => {
            received.deployment.config.ensure_valid()?;
            let caller = authenticate(received, origin).await?;
            user::handle(received, &params, operation, caller).await
        }
        Operation::Admin(operation) => {
            token::verify_admin(&received.deployment.config.auth, received.bearer().as_deref())?;
            admin::handle(received, &params, operation).await
        }
    }?;
    if let Handling::Forward(forward) = &mut handling {
        received.attach_small_body(forward).await?;
    }
    Ok(handling)
}

async fn authenticate(received: &Received, origin: &Origin) -> Result<Caller> {
    let proxy_header = received.deployment.config.auth.header.as_ref();
    let token = match proxy_header.and_then(|name| params::filled_header(&received.request, name)) {
        Some(value) => {
            // A proxy adds this header from a cookie, which another site's request would carry too.
            origin.ensure_allowed()?;
            Some(token::bearer(&value).unwrap_or(value.trim()).to_owned())
        }
        None => received.bearer(),
    };
    let token = token.ok_or_else(|| Code::Unauthorized.because("Send a token, as `Authorization: Bearer TOKEN`."))?;
    received.verify(&token).await
}
