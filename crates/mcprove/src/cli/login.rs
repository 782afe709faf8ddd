//! `login`: takes a user through a server's OAuth sign-in.

use std::{
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use mcprove_base::text;
use mcprove_model::{Endpoint, Recorder};
use mcprove_wire::{
    Connector, Options,
    auth::{Auth, Forgotten, Settings},
};

use super::{
    Outcome,
    connection::Connection,
    console::{self, Progress},
};

/// How long the user has in the browser.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(
    after_help = "Every other command then uses the token, and refreshes it.

Examples:
  mcprove login https://mcp.example/mcp
  mcprove login https://mcp.example/mcp --client-id my-client --redirect-port 8976 --scope notes:write
  mcprove login https://mcp.example/mcp --forget"
)]
#[command(mut_args(super::help::everyday("client-id scope redirect-port forget")))]
pub struct Args {
    /// A URL, a target in mcprove.yaml, or FILE#NAME in a client's configuration
    target: Option<String>,
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
    /// The port of http://127.0.0.1:PORT/callback, for a client that was registered with one [default: a free one]
    #[arg(long, value_name = "PORT")]
    redirect_port: Option<u16>,
    /// A client metadata document of yours, to stand as the client's id
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<String>,
    /// Use PKCE although the authorization server does not say that it offers it
    #[arg(long)]
    assume_pkce: bool,
    /// Remove and revoke the stored tokens for this server
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Outcome {
    let config = args.connection.config()?;
    let server = args.connection.server(args.target.as_deref(), &config)?;
    if server.mentions_port() {
        return Err(
            "tokens are kept by URL, so `login` needs a fixed port in place of {{port}}".into(),
        );
    }
    let Endpoint::Url(mut remote) = server.endpoint(None)? else {
        return Err(
            "only a server at a URL has a sign-in; a command takes its credentials from --env"
                .into(),
        );
    };
    remote
        .headers
        .retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
    let opens = !args.no_browser;
    let settings = Settings {
        browser: Some(Arc::new(move |link| show(link, opens))),
        redirect_port: args.redirect_port,
        metadata_url: args.client_metadata_url,
        afresh: true,
        assume_pkce: args.assume_pkce,
        timeout: Some(config.settings.wire.timeout),
        ..args.connection.sign_in.settings()?
    };
    let store = settings
        .store
        .clone()
        .ok_or("there is no home folder to keep tokens in; set MCPROVE_TOKEN_STORE")?;
    store.read()?;
    let options = Options {
        auth: Auth::new(settings),
        timeout: PATIENCE,
        start_timeout: PATIENCE,
        ..config.settings.wire
    };
    let authorizer = options
        .auth
        .for_server(&remote.url, options.ca_cert.as_deref());
    let endpoint = Endpoint::Url(remote);
    let said = |line: String| console::out(&(text::escape_line(&line) + "\n")).map(|()| 0);
    if args.forget {
        return Ok(said(match authorizer.forget().await? {
            Forgotten::Nothing => format!("There were no tokens for {endpoint}."),
            Forgotten::Revoked => format!("Forgot the tokens for {endpoint}, and revoked them."),
            Forgotten::NotRevoked(why) => format!(
                "Forgot the tokens for {endpoint}. A copy may work until it expires, since {why}."
            ),
        })?);
    }
    let sign_in = async {
        let starter = Connector::new(&server, options.clone(), Recorder::default())?;
        let _running = starter
            .keep_running()
            .await
            .map_err(|it| format!("{it}\n{}", it.stderr))?;
        let client = Connector::new(
            &endpoint.clone().into(),
            options.clone(),
            Recorder::default(),
        )?
        .connect()
        .await
        .map_err(|it| it.message)?;
        let (_, errors) = client.contract().await;
        client.close().await;
        match errors
            .into_iter()
            .find(|(_, error)| error.is_unauthorized())
        {
            Some((_, error)) => Err(error.to_string()),
            None if authorizer.token().await.is_some() => Ok(true),
            None => tokio::time::timeout(PATIENCE, authorizer.sign_in_unasked())
                .await
                .unwrap_or(Err("nobody signed in".into())),
        }
    };
    match Progress::start(true)
        .control()
        .unless_stopped(sign_in)
        .await
    {
        Some(Ok(true)) => Ok(said(format!(
            "Signed in to {endpoint}. The tokens are in {}.",
            store.0.display()
        ))?),
        Some(Ok(false)) => Ok(said(format!("{endpoint} asks for no sign-in."))?),
        Some(Err(why)) => {
            console::error(&why);
            Ok(3)
        }
        None => {
            console::error("interrupted");
            Ok(3)
        }
    }
}

/// The link is an http(s) URL, and no shell sees it.
fn show(link: &str, opens: bool) {
    console::note(if opens {
        "Sign in with your browser. If it does not open, go to:\n"
    } else {
        "To sign in, go to:\n"
    });
    let _ = console::out(&format!("{link}\n"));
    let opener: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    if opens {
        let mut command = Command::new(opener[0]);
        command
            .args(&opener[1..])
            .arg(link)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        std::thread::spawn(move || command.status());
    }
}
