//! `pinfold mcp`.

mod call;
mod elicit;
mod parked;
mod server;
mod stdio;

use clap::Args;
use pinfold_engine::Engine;
use rmcp::ServiceExt;
use rmcp::service::{QuitReason, ServerInitializeError};

use self::server::Server;
use crate::failure::Failure;
use crate::flags::SharedFlags;
use crate::signals::Signals;

const EXAMPLES: &str = "\
Examples:
  claude mcp add pinfold -- pinfold mcp
  codex mcp add pinfold -- pinfold mcp --policy /etc/pinfold/team.toml
  pinfold mcp --workspace ~/src/app --allow 'Edit(src/**)'

Switch the client's own tools off, or they go round the policy.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Mcp {
    #[command(flatten)]
    shared: SharedFlags,
}

impl Mcp {
    pub fn run(self) -> Result<u8, Failure> {
        // Calls run on the engine's threads. This one only reads, routes and writes.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let signals = Signals::watch(&runtime)?;
        let engine = self.shared.engine(|builder| builder)?;
        let served = runtime.block_on(async {
            tokio::select! {
                served = serve(engine.clone()) => served,
                () = signals.next() => Ok(()),
            }
        });
        // Where stdin is a terminal or a file, a thread may still be waiting to read it.
        runtime.shutdown_background();
        let status = served.map_or_else(|failure| failure.report(1), |()| 0);
        let status = self.shared.finish(engine, status);
        Ok(signals.status().unwrap_or(status))
    }
}

/// Serves one client until its input ends.
async fn serve(engine: Engine) -> Result<(), Failure> {
    let service = match Server::new(engine).serve(stdio::transport()).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(Failure::new(format!("the MCP handshake failed: {error}"))),
    };
    match service.waiting().await {
        Ok(QuitReason::JoinError(error)) | Err(error) => {
            Err(Failure::new(format!("the MCP server stopped: {error}")))
        }
        Ok(_) => Ok(()),
    }
}
