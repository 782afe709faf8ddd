//! Redis or Valkey, with the user and the password that the server gives.

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use mcprove_model::target::Launch;

use super::{
    Contents,
    address::{Address, Convention},
    database::{Engine, FOLDER, Work, file, launch, refused},
    seeds::Seed,
};

/// With a point at which to save, however far off, it also saves when it is shut down.
const SETTINGS: &str = "protected-mode no\nsave 31536000 1\n";

pub struct Redis {
    server: PathBuf,
    client: PathBuf,
    address: Address,
}

impl Engine for Redis {
    fn convention() -> Convention {
        Convention {
            schemes: &["redis", "rediss", "valkey"],
            port: 6379,
            variable: "REDIS_URL",
            usual_url: "redis://127.0.0.1:6379",
            prefixes: &["REDIS_", "VALKEY_"],
        }
    }

    fn seed_ending() -> &'static str {
        "redis"
    }

    fn image() -> (&'static str, &'static str) {
        ("MCPROVE_REDIS_IMAGE", "docker.io/library/redis:7")
    }

    fn installed(address: &Address, is_in_image: bool) -> Result<Self, String> {
        if address.scheme == "rediss" {
            return Err("does not speak TLS; give the server a redis:// URL".into());
        }
        let programs = |name: &str| {
            let program = |role: &str| match is_in_image {
                true => Some(format!("{name}-{role}").into()),
                false => which::which(format!("{name}-{role}")).ok(),
            };
            program("server").zip(program("cli"))
        };
        let (server, client) = programs("redis").or_else(|| programs("valkey")).ok_or(
            "needs redis-server and redis-cli, or Valkey's; install them, as with \
             `apt-get install redis-server`",
        )?;
        Ok(Self {
            server,
            client,
            address: address.clone(),
        })
    }

    fn settings(&self) -> Contents {
        let mut settings = format!("{SETTINGS}port {}\ndir {FOLDER}\n", self.address.port);
        let user = self.address.user.as_deref().filter(|it| *it != "default");
        match (user, &self.address.password) {
            (Some(user), _) => {
                settings += &format!("user {} on nopass ~* &* +@all\n", quoted(user))
            }
            // It refuses a password if it has none.
            (None, Some(password)) => settings += &format!("requirepass {}\n", quoted(password)),
            (None, None) => {}
        }
        vec![file("redis.conf", settings)]
    }

    fn server(&self) -> Launch {
        launch(&self.server, &[&format!("{FOLDER}/redis.conf")])
    }

    fn fill<'f>(&'f self, work: &'f Work) -> BoxFuture<'f, Result<(), String>> {
        Box::pin(async {
            work.migrate().await?;
            for seed in work.seeds {
                let loaded = self.load(work, seed).await;
                loaded.map_err(|why| refused(seed, &why))?;
            }
            Ok(())
        })
    }
}

impl Redis {
    async fn load(&self, work: &Work<'_>, seed: &Seed) -> Result<(), String> {
        let port = self.address.port.to_string();
        let number = self.address.database.as_deref().unwrap_or("0");
        let mut client = launch(&self.client, &["-p", &port, "-n", number, "--no-raw"]);
        let is_default_user = self.address.user.as_ref().is_none_or(|it| it == "default");
        if is_default_user && let Some(password) = &self.address.password {
            client.env.insert("REDISCLI_AUTH".into(), password.clone());
        }
        let lines = seed.text.split_inclusive(|&byte| byte == b'\n');
        let commands = lines.filter(|line| !line.trim_ascii_start().starts_with(b"#"));
        let replies = work
            .run(&client, &Vec::from_iter(commands).concat())
            .await?;
        // The client goes on after an error, and exits with 0.
        let is_error = |it: &&str| it.starts_with("(error)") || it.starts_with("Invalid argument");
        match replies.lines().find(is_error) {
            Some(error) => Err(error.to_owned()),
            None => Ok(()),
        }
    }
}

/// As its configuration takes any text.
fn quoted(text: &str) -> String {
    let escaped: String = text.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    format!("\"{escaped}\"")
}
