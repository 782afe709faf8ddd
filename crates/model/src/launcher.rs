//! Reads the command line of a launcher: a program such as `npx`, which fetches a package and runs it.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `npx` and `npm exec`.
    Npm,
    /// `pnpm dlx` and `pnpx`.
    Pnpm,
    /// `yarn dlx`.
    Yarn,
    /// `bunx` and `bun x`.
    Bun,
    /// `uvx` and `uv tool run`.
    UvTool,
    /// `uv run`, whose operand is a command and no package.
    UvRun,
    /// `pipx run`.
    Pipx,
}

/// The options of each that take a value. Any other is a switch, unless it is written with `=`.
const OF_NPM: &str = "--package --call -c --workspace -w --prefix -C --registry --reg --cache \
    --userconfig --globalconfig --shell --script-shell --node-options --loglevel --logs-dir \
    --logs-max --tag --before --min-release-age --min-release-age-exclude --proxy --https-proxy \
    --noproxy --ca --cafile --cert --key --scope --otp --include --omit --install-strategy --cpu \
    --os --libc --git --allow-git --allow-remote --allow-file --allow-directory --allow-scripts \
    --fetch-retries --fetch-timeout --fetch-retry-factor --fetch-retry-mintimeout \
    --fetch-retry-maxtimeout --maxsockets --user-agent --replace-registry-host --node-gyp";
const OF_PNPM: &str = "--package --allow-build --cpu --os --libc --env-file --dir -C --store-dir \
    --state-dir --npmrc-auth-file --userconfig --registry --https-proxy --http-proxy --no-proxy \
    --reporter --loglevel --filter -F";
const OF_YARN: &str = "--package -p --cwd";
const OF_BUN: &str = "--package -p --cwd --env-file --minimum-release-age --registry --ca --cafile";
const OF_UV: &str = "--from --with -w --with-editable --with-requirements --constraints \
    --constraint -c --build-constraints -b --overrides --override --env-file --python-platform \
    --torch-backend --index --default-index --index-url -i --extra-index-url --find-links -f \
    --index-strategy --keyring-provider --upgrade-package -P --upgrade-group --resolution \
    --prerelease --prerelease-package --fork-strategy --exclude-newer --exclude-newer-package \
    --no-sources-package --reinstall-package --link-mode --config-setting --config-settings -C \
    --config-settings-package --no-build-isolation-package --no-build-package --no-binary-package \
    --cache-dir --refresh-package --python -p --python-preference --color --allow-insecure-host \
    --trusted-host --directory --project --config-file --extra --no-extra --group --no-group \
    --only-group --no-editable-package --package";
const OF_PIPX: &str = "--spec --with --python --python-args --fetch-python --index-url -i \
    --pip-args --cooldown --backend";

/// One of the launcher's own options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag<'w> {
    /// With its dashes.
    pub name: &'w str,
    pub value: Option<&'w str>,
    /// Its one or two words among the arguments.
    pub at: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation<'w> {
    pub launcher: Launcher,
    pub flags: Vec<Flag<'w>>,
    /// The package or program to run, and its place among the arguments.
    pub operand: Option<(usize, &'w str)>,
}

impl<'w> Invocation<'w> {
    /// None for a command that is no launcher's.
    pub fn read(program: &str, args: &'w [String]) -> Option<Self> {
        let name = program.rsplit(['/', '\\']).next()?;
        let name = name.trim_end_matches(".cmd").trim_end_matches(".exe");
        let with_value = match name {
            "npx" => &format!("{OF_NPM} -p"),
            "npm" => OF_NPM,
            "pnpm" | "pnpx" => OF_PNPM,
            "yarn" => OF_YARN,
            "bun" | "bunx" => OF_BUN,
            "uv" | "uvx" => OF_UV,
            "pipx" => OF_PIPX,
            _ => return None,
        };
        let mut reader = Reader {
            args,
            with_value,
            next: 0,
            flags: Vec::new(),
            is_past_flags: false,
        };
        let mut subcommand = || Some(reader.next_operand()?.1);
        let launcher = match name {
            "npx" => Launcher::Npm,
            "pnpx" => Launcher::Pnpm,
            "bunx" => Launcher::Bun,
            "uvx" => Launcher::UvTool,
            _ => match (name, subcommand()?) {
                ("npm", "exec" | "x") => Launcher::Npm,
                ("pnpm", "dlx") => Launcher::Pnpm,
                ("yarn", "dlx") => Launcher::Yarn,
                ("bun", "x") => Launcher::Bun,
                ("pipx", "run") => Launcher::Pipx,
                ("uv", "run") => Launcher::UvRun,
                ("uv", "tool") if matches!(subcommand()?, "run" | "uvx") => Launcher::UvTool,
                _ => return None,
            },
        };
        let operand = reader.next_operand();
        // `npm exec` takes options for itself up to `--`, even after the operand.
        while name == "npm" && reader.next_operand().is_some() {}
        Some(Self {
            launcher,
            flags: reader.flags,
            operand,
        })
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|flag| names.contains(&flag.name))
    }

    pub fn values(&self, names: &[&str]) -> Vec<&'w str> {
        let named = self.flags.iter().filter(|flag| names.contains(&flag.name));
        named.filter_map(|flag| flag.value).collect()
    }

    /// Those that options name. With none, the operand is the package.
    pub fn named_packages(&self) -> Vec<&'w str> {
        self.values(match self.launcher {
            Launcher::Npm | Launcher::Pnpm | Launcher::Yarn | Launcher::Bun => &["--package", "-p"],
            Launcher::UvTool => &["--from"],
            Launcher::Pipx => &["--spec"],
            Launcher::UvRun => &[],
        })
    }

    /// Those that the program to run is taken from.
    pub fn packages(&self) -> Vec<&'w str> {
        let named = self.named_packages();
        match (self.launcher, self.operand) {
            _ if !named.is_empty() => named,
            (Launcher::UvRun, _) | (_, None) => Vec::new(),
            (Launcher::UvTool, Some((_, operand))) if is_python(operand) => Vec::new(),
            (_, Some((_, operand))) => vec![operand],
        }
    }

    /// Whether it was told to run only what is installed.
    pub fn installs_nothing(&self) -> bool {
        let is_refused = self.values(&["--yes", "-y"]).contains(&"false");
        match self.launcher {
            Launcher::Npm => is_refused || self.has(&["--no", "--no-install", "--no-yes"]),
            Launcher::Bun => self.has(&["--no-install"]),
            _ => false,
        }
    }
}

/// `uvx python@3.12` runs an interpreter.
fn is_python(operand: &str) -> bool {
    let version = operand.strip_prefix("python");
    version.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || "@.".contains(c)))
}

struct Reader<'w, 't> {
    args: &'w [String],
    with_value: &'t str,
    next: usize,
    flags: Vec<Flag<'w>>,
    is_past_flags: bool,
}

impl<'w> Reader<'w, '_> {
    /// Takes in the flags on the way.
    fn next_operand(&mut self) -> Option<(usize, &'w str)> {
        loop {
            let start = self.next;
            let word = self.take()?;
            if self.is_past_flags || !word.starts_with('-') {
                return Some((start, word));
            } else if word == "--" {
                self.is_past_flags = true;
                continue;
            }
            let (name, value) = match (word.split_at_checked(2), word.split_once('=')) {
                _ if self.takes_value(word) => (word, self.take()),
                // As in `-p3.12`.
                (Some((short, value)), _) if self.takes_value(short) => {
                    (short, Some(value.trim_start_matches('=')))
                }
                (_, Some((name, value))) => (name, Some(value)),
                _ => (word, None),
            };
            let at = start..self.next;
            self.flags.push(Flag { name, value, at });
        }
    }

    fn take(&mut self) -> Option<&'w str> {
        let word = self.args.get(self.next)?;
        self.next += 1;
        Some(word)
    }

    fn takes_value(&self, name: &str) -> bool {
        self.with_value.split(' ').any(|known| known == name)
    }
}

#[test]
fn packages_are_told_from_options_and_arguments() {
    for (line, packages) in [
        ("npx -y @a/b@1 --package c", Some("@a/b@1")),
        ("npx --registry r --loglevel=warn -- a", Some("a")),
        ("npx -p a --package=b run", Some("a b")),
        (
            "npm --cache c exec run --package a -- --package b",
            Some("a"),
        ),
        ("pnpm --silent dlx --allow-build b a", Some("a")),
        ("bun x --bun a", Some("a")),
        (
            "/bin/uvx -p3.12 --no-progress -w b a==1 --from c",
            Some("a==1"),
        ),
        ("uv --directory d tool run --from a run", Some("a")),
        ("uvx python@3.12 server.py", Some("")),
        ("uv run --with a server.py", Some("")),
        ("pipx run --no-cache --spec a run", Some("a")),
        ("npm run a", None),
        ("uv tool install a", None),
    ] {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let read = Invocation::read(&words[0], &words[1..]).map(|it| it.packages().join(" "));
        assert_eq!(read.as_deref(), packages, "{line}");
    }
}
