//! PostgreSQL, with the user and the database that the server asks for.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use futures_util::future::BoxFuture;
use mcprove_model::target::Launch;

use super::{
    Contents, Directions,
    address::{Address, Convention},
    database::{Engine, FOLDER, Work, file, launch, refused},
    seeds::Seed,
};

/// The first user, and the first database.
const BUILT_IN: &str = "postgres";
/// Runs the seeds. Unlike the first user, it can hand over what it has made.
const SEEDER: &str = "mcprove_seeder";
/// Nothing need outlast a crash, and all that it writes takes up memory.
const SETTINGS: &str = "\
listen_addresses = '*'
unix_socket_directories = ''
shared_buffers = 32MB
fsync = off
synchronous_commit = off
full_page_writes = off
min_wal_size = 2MB
max_wal_size = 32MB
autovacuum = off
log_checkpoints = off
log_line_prefix = ''
lc_messages = 'C'
";

pub struct Postgres {
    /// The folder of its programs.
    programs: PathBuf,
    host: String,
    port: u16,
    user: String,
    database: String,
    /// Only for a client that refuses to be let in without proving it.
    password: Option<String>,
    /// A certificate and its key, in PEM, where the server may insist on TLS.
    tls: Option<(String, String)>,
}

impl Engine for Postgres {
    fn convention() -> Convention {
        Convention {
            schemes: &["postgres", "postgresql"],
            port: 5432,
            variable: "DATABASE_URL",
            usual_url: "postgresql://postgres@127.0.0.1:5432/postgres",
            prefixes: &["POSTGRES_", "POSTGRESQL_", "PG_", "PG", "DB_", "DATABASE_"],
        }
    }

    fn seed_ending() -> &'static str {
        "sql"
    }

    fn image() -> (&'static str, &'static str) {
        ("MCPROVE_POSTGRES_IMAGE", "docker.io/library/postgres:17")
    }

    fn installed(address: &Address, is_in_image: bool) -> Result<Self, String> {
        let programs = if is_in_image {
            Some(PathBuf::new())
        } else {
            programs()
        };
        let programs = programs.ok_or(
            "needs PostgreSQL's initdb, postgres and psql; install them, as with \
             `apt-get install postgresql`, or put their folder in PATH",
        )?;
        let own_name = || env::var("USER").unwrap_or(BUILT_IN.into());
        let user = address.user.clone().unwrap_or_else(own_name);
        let host = address.host.clone().unwrap_or("127.0.0.1".into());
        let option = |name: &str| address.options.get(name).map(String::as_str);
        let asked = option("sslmode").or(option("ssl"));
        // Many servers turn it on in their code for any database but a local one.
        let is_local = ["localhost", "127.0.0.1", "::1"].contains(&host.as_str());
        let wants_tls = asked.map_or(!is_local, |mode| mode != "disable");
        Ok(Self {
            programs,
            port: address.port,
            database: address.database.clone().unwrap_or(user.clone()),
            user,
            password: option("channel_binding").and(address.password.clone()),
            tls: wants_tls.then(|| certificate_for(&host)).transpose()?,
            host,
        })
    }

    fn add_directions(&self, directions: &mut Directions) {
        // Clients take from these what a connection string leaves out.
        let variables = [
            ("PGHOST", self.host.clone()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", self.user.clone()),
            ("PGDATABASE", self.database.clone()),
        ];
        for (name, value) in variables {
            directions.variables.entry(name.into()).or_insert(value);
        }
        if let Some((certificate, _)) = &self.tls {
            directions.certificates.push_str(certificate);
        }
    }

    fn create<'f>(&'f self, work: &'f Work) -> BoxFuture<'f, Result<(), String>> {
        Box::pin(async {
            // Without the first, only ASCII letters have a case. Not every system has it.
            if work.run(&self.initdb("C.UTF-8"), b"").await.is_err() {
                let made = work.run(&self.initdb("C"), b"").await;
                made.map_err(|why| format!("was not set up, as initdb failed: {why}"))?;
            }
            Ok(())
        })
    }

    fn settings(&self) -> Contents {
        let mut settings = format!("{SETTINGS}port = {}\n", self.port);
        let mut access = String::from("host all all all trust\n");
        let mut files = Contents::new();
        if let Some((certificate, key)) = &self.tls {
            settings.push_str("ssl = on\n");
            files.extend([
                file("server.crt", &**certificate),
                file("server.key", &**key),
            ]);
        }
        if self.password.is_some() {
            access.insert_str(0, "hostssl all all all scram-sha-256\n");
        }
        files.push(file("postgresql.auto.conf", settings));
        files.push(file("pg_hba.conf", access));
        files
    }

    fn server(&self) -> Launch {
        launch(&self.programs.join("postgres"), &["-D", FOLDER])
    }

    fn fill<'f>(&'f self, work: &'f Work) -> BoxFuture<'f, Result<(), String>> {
        Box::pin(async {
            let seeds_make = |nouns: &[&str], name: &str| {
                let mut seeds = work.seeds.iter();
                !work.has_migration() && seeds.any(|seed| creates(seed, nouns, name))
            };
            let has_user = !seeds_make(&["role", "user"], &self.user);
            let has_database = !seeds_make(&["database"], &self.database);
            let before = format!(
                "\\set has_user {has_user}\n\\set has_database {has_database}\n{}",
                include_str!("before_seeds.sql")
            );
            self.administer(work, &before).await?;
            work.migrate().await?;
            for seed in work.seeds {
                let database = if has_database {
                    &self.database
                } else {
                    BUILT_IN
                };
                let mut psql = self.psql(SEEDER, database);
                psql.args.push(format!("--file={}", seed.path.display()));
                work.run(&psql, b"")
                    .await
                    .map_err(|why| refused(seed, &why))?;
            }
            self.administer(work, include_str!("after_seeds.sql")).await
        })
    }
}

impl Postgres {
    fn initdb(&self, locale: &str) -> Launch {
        let args = [
            "--pgdata",
            FOLDER,
            "--username",
            BUILT_IN,
            "--locale",
            locale,
            "--encoding=UTF8",
            "--auth=trust",
            "--no-sync",
            "--wal-segsize=1",
        ];
        launch(&self.programs.join("initdb"), &args)
    }

    fn psql(&self, user: &str, database: &str) -> Launch {
        let port = self.port.to_string();
        let args = [
            "--host=127.0.0.1",
            "--port",
            &port,
            "--username",
            user,
            "--dbname",
            database,
            "--no-psqlrc",
            "--quiet",
            "--output=/dev/null",
            "--set=ON_ERROR_STOP=1",
        ];
        let variables = [
            ("PGSSLMODE", "disable"),
            ("PGCLIENTENCODING", "UTF8"),
            ("PGOPTIONS", "-c client_min_messages=error"),
        ];
        Launch {
            env: variables.map(|(name, it)| (name.into(), it.into())).into(),
            ..launch(&self.programs.join("psql"), &args)
        }
    }

    /// The script gets the names as variables, which psql quotes.
    async fn administer(&self, work: &Work<'_>, script: &str) -> Result<(), String> {
        let mut psql = self.psql(BUILT_IN, BUILT_IN);
        let password = self.password.as_deref().unwrap_or_default();
        psql.args.extend([
            format!("--set=seeder={SEEDER}"),
            format!("--set=user={}", self.user),
            format!("--set=database={}", self.database),
        ]);
        // No process list shows it here.
        let escaped = password.replace('\\', r"\\").replace('\'', "''");
        let script = format!("\\set password '{escaped}'\n{script}");
        let done = work.run(&psql, script.as_bytes()).await.map(drop);
        done.map_err(|why| format!("could not make the server's user and database: {why}"))
    }
}

/// Whether it says `CREATE ROLE app` or the like, which would fail on one that we had made.
fn creates(seed: &Seed, nouns: &[&str], name: &str) -> bool {
    let (text, name) = (String::from_utf8_lossy(&seed.text), name.to_lowercase());
    let code = text.lines().filter_map(|line| line.split("--").next());
    let words: Vec<String> = code
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"';".contains(c)))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    let mut threes = words.windows(3);
    threes.any(|it| it[0] == "create" && nouns.contains(&it[1].as_str()) && it[2] == name)
}

fn certificate_for(host: &str) -> Result<(String, String), String> {
    let made = rcgen::generate_simple_self_signed([host.to_owned()])
        .map_err(|error| format!("has no certificate: {error}"))?;
    Ok((made.cert.pem(), made.signing_key.serialize_pem()))
}

/// The folder in PATH, or else the newest of those that Debian and Red Hat keep out of it.
fn programs() -> Option<PathBuf> {
    let in_path = which::which("initdb").ok();
    let in_path = in_path.and_then(|it| Some(it.canonicalize().ok()?.parent()?.to_owned()));
    let mut versions = [
        versions_in("/usr/lib/postgresql", ""),
        versions_in("/usr", "pgsql-"),
    ]
    .concat();
    versions.sort();
    let newest_first = versions.into_iter().rev().map(|(_, it)| it.join("bin"));
    let is_whole = |folder: &PathBuf| {
        let mut names = ["initdb", "postgres", "psql"].into_iter();
        names.all(|name| folder.join(name).is_file())
    };
    in_path.into_iter().chain(newest_first).find(is_whole)
}

fn versions_in(folder: impl AsRef<Path>, prefix: &str) -> Vec<(u32, PathBuf)> {
    let numbered = |entry: fs::DirEntry| {
        let version = entry.file_name().to_str()?.strip_prefix(prefix)?.parse();
        Some((version.ok()?, entry.path()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(numbered).collect()
}
