//! Requests about what a provider keeps: responses, and files in containers.

use baton_protocol::error::{Error, Result};
use baton_protocol::limits;
use baton_protocol::time::Duration;
use baton_provider::server::{Provider, StoredResponse};
use http::Method;

use super::requests;
use crate::allowance::{Tenant, inflow};
use crate::config::Config;
use crate::platform::Host;

const TIMEOUT: Duration = Duration::from_secs(30);

/// After an error it is worth asking again.
pub async fn delete(host: &dyn Host, config: &Config, response: &StoredResponse) -> Result<()> {
    let done = ask(host, config, response, Method::DELETE, &["responses", response.id.as_str()]).await;
    done.ok_or_else(|| Error::unavailable("the provider did not delete a stored response"))
}

/// Stops a background response. After an error it is worth asking again.
pub async fn cancel(host: &dyn Host, config: &Config, response: &StoredResponse) -> Result<()> {
    let done = ask(host, config, response, Method::POST, &["responses", response.id.as_str(), "cancel"]).await;
    done.ok_or_else(|| Error::unavailable("the provider did not cancel a background response"))
}

async fn ask(host: &dyn Host, config: &Config, response: &StoredResponse, method: Method, path: &[&str]) -> Option<()> {
    let provider = config.providers.get(&response.provider)?;
    let status = host.within(TIMEOUT, host.fetch(requests::to(provider, method, path, &[]))).await?.ok()?.status();
    // These refusals mean that the response is gone already, or that the server has no such route.
    (status.is_success() || matches!(status.as_u16(), 400 | 404 | 405 | 410 | 501)).then_some(())
}

pub async fn download(tenant: &Tenant, provider: &Provider, container: &str, file: &str) -> Option<Vec<u8>> {
    let request = requests::to(provider, Method::GET, &["containers", container, "files", file, "content"], &[]);
    let read = async {
        let mut reply = tenant.host.fetch(request).await.ok().filter(|reply| reply.status().is_success())?;
        inflow::read(tenant.firm_share(), reply.body_mut(), limits::GENERATED_FILE_BYTES).await.ok()
    };
    Some(tenant.host.within(TIMEOUT, read).await??.bytes).filter(|bytes| bytes.len() <= limits::GENERATED_FILE_BYTES)
}
