//! `generate` and `init`.

use std::path::{Path, PathBuf};

use mcprove_base::{files, text};

use super::{SERVER_TIMEOUT, Server, Timeout, defaults};
use crate::cli::{Outcome, compat::refuse, console, init, test};

const TEMPLATE: &str = r#"name: read_file gives what the file holds
server:
  command: npx
  args: [-y, "@modelcontextprotocol/server-filesystem", "{{fixture}}"]
assert:
  tool: read_file
  args: {path: "{{fixture}}/hello.txt"}
  expect:
    not_error: true
    contains: [Hello]
"#;

#[derive(clap::Args)]
pub struct Generate {
    #[command(flatten)]
    server: Server,
    /// The folder to write
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// The folder that {{fixture}} stands for
    #[arg(long, value_name = "DIR")]
    fixture: Option<PathBuf>,
    /// Replace files that exist
    #[arg(long)]
    overwrite: bool,
    #[arg(long, hide = true)]
    include_writes: bool,
}

pub async fn generate(args: Generate) -> Outcome {
    let why = "with no sandbox, tools that write get skipped tests; remove `skip` from each once you have read its arguments";
    refuse(args.include_writes, "--include-writes", why)?;
    let mut native: init::Args = defaults()?;
    args.server.apply(&mut native.connection);
    native.connection.fixture = args.fixture;
    native.output = args.output;
    native.force = args.overwrite;
    init::run(native).await
}

#[derive(clap::Args)]
pub struct Init {
    /// The folder to write
    #[arg(default_value = "evals")]
    dir: String,
    /// Write a suite for this server, in place of a template
    #[arg(long)]
    server: Option<String>,
    /// The folder that {{fixture}} stands for
    #[arg(long, value_name = "DIR", requires = "server")]
    fixture: Option<PathBuf>,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn init(args: Init) -> Outcome {
    let Some(server) = &args.server else {
        return write_template(Path::new(&args.dir));
    };
    let mut native: init::Args = defaults()?;
    args.timeout.apply(SERVER_TIMEOUT, &mut native.connection);
    native.connection.fixture = args.fixture;
    // The tests that are written name the server themselves.
    let connection = native.connection.clone();
    native.connection.server = Some(server.clone());
    native.output = PathBuf::from(&args.dir);
    let code = init::run(native).await?;
    if code != 0 {
        return Ok(code);
    }
    let mut snapshots: test::Args = defaults()?;
    snapshots.connection = connection;
    snapshots.suite = Some(args.dir);
    snapshots.update_snapshots = true;
    snapshots.require_snapshots = true;
    test::run(snapshots).await
}

fn write_template(folder: &Path) -> Outcome {
    let (test, fixture) = (folder.join("read_file.yaml"), folder.join("fixtures"));
    if test.exists() {
        return Err(format!("{} exists already, and was left as it is", test.display()).into());
    }
    files::write_atomic(&test, TEMPLATE)?;
    if !fixture.join("hello.txt").exists() {
        files::write_atomic(&fixture.join("hello.txt"), "Hello, world!\n")?;
    }
    let [test, fixture] =
        [test, fixture].map(|path| text::escape_line(&text::shell_word(&files::portable(&path))));
    console::out(&format!(
        "Wrote {test}. Run it with: mcprove test {test} --fixture {fixture}\n"
    ))?;
    Ok(0)
}
