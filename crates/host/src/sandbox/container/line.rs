//! Reads a `docker run` command line. An option is kept only if it is known to be harmless.

use std::path::{Path, PathBuf};

use mcprove_base::text;

/// These only shape what happens inside. All take a value.
const KEPT: [&str; 17] = [
    "--cap-drop",
    "--cpus",
    "--entrypoint",
    "--env",
    "--env-file",
    "--group-add",
    "--label",
    "--memory",
    "--platform",
    "--shm-size",
    "--stop-signal",
    "--tmpfs",
    "--ulimit",
    "--user",
    "--workdir",
    "--cpu-shares",
    "--memory-swap",
];
/// These would open a way out, or concern a network, a name or a life that the container does not get.
const DROPPED: [&str; 37] = [
    "--add-host",
    "--attach",
    "--cap-add",
    "--cgroup-parent",
    "--cgroupns",
    "--cidfile",
    "--device",
    "--device-cgroup-rule",
    "--dns",
    "--dns-option",
    "--dns-search",
    "--domainname",
    "--expose",
    "--gpus",
    "--health-cmd",
    "--health-interval",
    "--health-retries",
    "--health-timeout",
    "--hostname",
    "--ip",
    "--ipc",
    "--link",
    "--log-driver",
    "--log-opt",
    "--name",
    "--net",
    "--network",
    "--network-alias",
    "--pid",
    "--pids-limit",
    "--restart",
    "--runtime",
    "--security-opt",
    "--stop-timeout",
    "--sysctl",
    "--userns",
    "--uts",
];
const KEPT_SWITCHES: [&str; 2] = ["--init", "--read-only"];
const DROPPED_SWITCHES: [&str; 10] = [
    "--detach",
    "--interactive",
    "--no-healthcheck",
    "--privileged",
    "--publish-all",
    "--quiet",
    "--rm",
    "--sig-proxy",
    "--tty",
    "--use-api-socket",
];
const LETTERS: [(char, &str); 15] = [
    ('a', "--attach"),
    ('c', "--cpu-shares"),
    ('d', "--detach"),
    ('e', "--env"),
    ('h', "--hostname"),
    ('i', "--interactive"),
    ('l', "--label"),
    ('m', "--memory"),
    ('p', "--publish"),
    ('P', "--publish-all"),
    ('q', "--quiet"),
    ('t', "--tty"),
    ('u', "--user"),
    ('v', "--volume"),
    ('w', "--workdir"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// Each as one word, such as `--env=A=1`.
    pub options: Vec<String>,
    pub mounts: Vec<Mount>,
    /// Each port outside, with the one inside that it was to lead to.
    pub ports: Vec<(u16, u16)>,
    pub never_pulls: bool,
    pub image: String,
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub source: Source,
    pub target: String,
    pub is_read_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Path(PathBuf),
    /// With no name, it starts as the image has that folder.
    Volume(Option<String>),
}

impl Line {
    /// `words` follow the engine's name. The error reads on from that name.
    pub fn read(words: &[String]) -> Result<Self, String> {
        let mut words = words.iter().skip_while(|it| *it == "container");
        if words.next().is_none_or(|it| it != "run") {
            return Err(
                "is not followed by `run`, so it does not start a container of ours".into(),
            );
        }
        let mut line = Self::default();
        loop {
            let word = words.next().ok_or("is given no image")?;
            if !word.starts_with('-') {
                (line.image, line.command) = (word.clone(), words.cloned().collect());
                return Ok(line);
            }
            for (name, attached) in options_in(word)? {
                if is_switch(name) {
                    line.options.extend(
                        KEPT_SWITCHES
                            .contains(&name)
                            .then(|| joined(name, attached)),
                    );
                    continue;
                }
                let value = attached.or_else(|| words.next().map(String::as_str));
                line.take(
                    name,
                    value.ok_or_else(|| format!("is given no value for {name}"))?,
                )?;
            }
        }
    }

    /// The folders that get a file system in memory.
    pub fn in_memory(&self) -> impl Iterator<Item = &str> {
        let options = self.options.iter();
        options.filter_map(|it| it.strip_prefix("--tmpfs=")?.split(':').next())
    }

    fn take(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "--volume" => self.mounts.push(volume(value)),
            "--mount" => self.take_mount(value)?,
            "--publish" => self.ports.extend(ports(value)),
            "--pull" => self.never_pulls = value == "never",
            _ if KEPT.contains(&name) => self.options.push(joined(name, Some(value))),
            _ if DROPPED.contains(&name) => {}
            _ => return Err(unknown(name)),
        }
        Ok(())
    }

    fn take_mount(&mut self, value: &str) -> Result<(), String> {
        let fields = || {
            value
                .split(',')
                .map(|it| it.split_once('=').unwrap_or((it, "true")))
        };
        let field = |keys: &[&str]| {
            fields()
                .rfind(|(key, _)| keys.contains(key))
                .map(|(_, it)| it)
        };
        let (source, target) = (
            field(&["source", "src"]),
            field(&["target", "dst", "destination"]),
        );
        let source = match (field(&["type"]).unwrap_or("volume"), source, target) {
            _ if value.contains('"') || field(&["volume-subpath"]).is_some() => None,
            ("bind", Some(path), _) => Some(Source::Path(path.into())),
            ("volume", name, _) => Some(Source::Volume(name.map(str::to_owned))),
            ("tmpfs", _, Some(target)) => return self.take("--tmpfs", target),
            _ => None,
        };
        let (source, target) = source
            .zip(target)
            .ok_or_else(|| unknown(&format!("--mount {value}")))?;
        self.mounts.push(Mount {
            source,
            target: target.to_owned(),
            is_read_only: field(&["readonly", "ro"]).is_some_and(|it| ["true", "1"].contains(&it)),
        });
        Ok(())
    }
}

fn unknown(option: &str) -> String {
    format!("is given {}, which may open a way out", text::quote(option))
}

fn is_switch(name: &str) -> bool {
    KEPT_SWITCHES.contains(&name) || DROPPED_SWITCHES.contains(&name)
}

fn joined(name: &str, value: Option<&str>) -> String {
    value.map_or(name.to_owned(), |value| format!("{name}={value}"))
}

/// By their long names, with any value that is in the same word: `--env=A`, `-it`, `-p80:80`.
fn options_in(word: &str) -> Result<Vec<(&str, Option<&str>)>, String> {
    if word.starts_with("--") {
        return Ok(vec![
            word.split_once('=')
                .map_or((word, None), |(name, it)| (name, Some(it))),
        ]);
    }
    let mut options = Vec::new();
    for (at, letter) in word.char_indices().skip(1) {
        let (_, name) = LETTERS
            .iter()
            .find(|(known, _)| *known == letter)
            .ok_or_else(|| unknown(word))?;
        let rest = &word[at + 1..];
        if !rest.is_empty() && (!is_switch(name) || rest.starts_with('=')) {
            options.push((*name, Some(rest.strip_prefix('=').unwrap_or(rest))));
            break;
        }
        options.push((*name, None));
    }
    Ok(options)
}

/// `TARGET`, or `SOURCE:TARGET[:OPTIONS]`. The target is absolute, and a source may be `C:\notes`.
fn volume(value: &str) -> Mount {
    let Some((source, rest)) = value.rsplit_once(":/") else {
        return Mount {
            source: Source::Volume(None),
            target: value.split(':').next().unwrap_or_default().to_owned(),
            is_read_only: false,
        };
    };
    let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
    let is_path = source.starts_with('.') || source.contains(['/', '\\']);
    Mount {
        source: match is_path {
            true => Source::Path(Path::new(source).to_owned()),
            false => Source::Volume(Some(source.to_owned())),
        },
        target: format!("/{target}"),
        is_read_only: options
            .split(',')
            .any(|it| ["ro", "readonly"].contains(&it)),
    }
}

/// `[ADDRESS:]OUTSIDE:INSIDE[/tcp]`.
fn ports(value: &str) -> Option<(u16, u16)> {
    let mut numbers = value.trim_end_matches("/tcp").rsplit(':');
    let inside = numbers.next()?.parse().ok()?;
    Some((numbers.next()?.parse().ok()?, inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Line, String> {
        Line::read(&Vec::from_iter(line.split(' ').map(str::to_owned)))
    }

    #[test]
    fn only_harmless_options_are_kept() {
        let line = read(
            "container run -itd --rm --privileged --network host --pid=host --cap-add ALL --device /dev/sda -eA=1 -e B \
             -p 127.0.0.1:8080:80/tcp --init -v ./notes:/data:ro,z -v kept:/db -v C:/x:/x -v /cache \
             --mount type=bind,src=/a,dst=/b,readonly --mount type=tmpfs,target=/t notes:1 serve --privileged",
        );
        let mount = |source, target: &str, is_read_only| Mount {
            source,
            target: target.into(),
            is_read_only,
        };
        let expected = Line {
            options: ["--env=A=1", "--env=B", "--init", "--tmpfs=/t"]
                .map(String::from)
                .into(),
            mounts: vec![
                mount(Source::Path("./notes".into()), "/data", true),
                mount(Source::Volume(Some("kept".into())), "/db", false),
                mount(Source::Path("C:/x".into()), "/x", false),
                mount(Source::Volume(None), "/cache", false),
                mount(Source::Path("/a".into()), "/b", true),
            ],
            ports: vec![(8080, 80)],
            never_pulls: false,
            image: "notes:1".into(),
            command: vec!["serve".into(), "--privileged".into()],
        };
        assert_eq!(line, Ok(expected));
    }

    #[test]
    fn what_is_not_known_is_refused() {
        for (line, why) in [
            ("exec -i notes serve", "not followed by `run`"),
            ("--context far run notes", "not followed by `run`"),
            ("run --volumes-from other notes", "--volumes-from"),
            ("run --rootfs /", "--rootfs"),
            ("run -ié notes", "-ié"),
            ("run --mount type=image,src=a,dst=/b notes", "type=image"),
            ("run --rm -e", "no value for --env"),
            ("run --rm", "no image"),
        ] {
            assert!(read(line).is_err_and(|it| it.contains(why)), "{line}");
        }
    }
}
