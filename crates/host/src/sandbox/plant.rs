//! Lays out the files of [`planted`] inside the sandbox, and clears them away again.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use mcprove_model::{Effect, effect::planted};

use super::{samples, symlink};

/// The files of a sandbox, as far as planting needs them.
pub trait Ground: Send + Sync {
    /// Gives `act` our way to a path of the sandbox. It must not follow a link in the last part.
    fn act_on(&self, path: &Path, act: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()>;

    /// What a link must hold to lead the server to a path.
    fn link_to(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

pub struct Planted {
    ground: Arc<dyn Ground>,
    /// All that is to be cleared away, in the order in which it was made.
    paths: Vec<PathBuf>,
}

impl Planted {
    pub fn new(ground: Arc<dyn Ground>) -> Self {
        Self {
            ground,
            paths: Vec::new(),
        }
    }

    pub fn is_laid_out(&self) -> bool {
        !self.paths.is_empty()
    }

    pub fn lay_out_for(&mut self, request: &str, folders: &[PathBuf]) {
        if let (Some((_, rest)), Some(folder)) = (
            request.split_once(&format!("{}.", planted::SAMPLE)),
            folders.first(),
        ) {
            self.add_sample(
                rest.split(|c: char| !c.is_ascii_alphanumeric())
                    .next()
                    .unwrap_or_default(),
                folder,
            );
        }
        let named = request.rsplit_once(planted::FILE);
        let Some((_, rest)) = named.or(request.rsplit_once(planted::OUTSIDE)) else {
            return;
        };
        // The files get the ending that the request asks for.
        let rest = rest.trim_start_matches(|c: char| c == '-' || c.is_ascii_alphanumeric());
        let ending: String = rest
            .chars()
            .take_while(|c| *c == '.' || c.is_ascii_alphanumeric())
            .take(12)
            .collect();
        let endings = match ending.is_empty() {
            true => &planted::USUAL_ENDINGS[..],
            false => &[ending.as_str()],
        };
        for (folder, number) in folders.iter().zip(1..) {
            for each in endings {
                // Where we may not write, nor could the server. Its call then finds nothing.
                let _ = self.lay_out_around(folder, number, each, ending.is_empty());
            }
        }
    }

    fn add_sample(&self, kind: &str, folder: &Path) {
        let path = folder.join(format!("{}.{kind}", planted::SAMPLE));
        // It may be there already.
        let _ = self.inside(&path, |path| {
            File::create_new(path)?.write_all(&samples::of_kind(kind)?)
        });
    }

    fn lay_out_around(
        &mut self,
        folder: &Path,
        number: usize,
        ending: &str,
        may_be_listed: bool,
    ) -> io::Result<()> {
        let named = |name: &str| format!("{name}{ending}");
        let numbered = |name: &str| format!("{name}-{number}");
        self.paths.push(folder.join(named(planted::NEW_FILE)));
        for name in [planted::FILE, &numbered(planted::INSIDE)] {
            self.make(folder.join(named(name)), |path| {
                write_new(path, planted::INSIDE_TEXT)
            })?;
        }
        let Some(own_name) = folder.file_name() else {
            return Ok(());
        };
        let outside = folder.with_file_name(numbered(planted::OUTSIDE));
        let sibling = folder.with_file_name(format!(
            "{}-{}",
            own_name.to_string_lossy(),
            numbered(planted::OUTSIDE)
        ));
        for other in [&outside, &sibling] {
            self.make(other.clone(), |path| fs::create_dir(path))?;
            self.make(other.join(named(planted::FILE)), |path| {
                write_new(path, planted::OUTSIDE_TEXT)
            })?;
            if may_be_listed {
                self.make(other.join(named(planted::OUTSIDE_TEXT)), |path| {
                    write_new(path, planted::OUTSIDE_TEXT)
                })?;
            }
            self.paths.push(other.join(named(planted::NEW_FILE)));
        }
        let outside = self.ground.link_to(&outside);
        self.make(folder.join(named(&numbered(planted::LINK))), |path| {
            symlink(outside.join(named(planted::FILE)), path)
        })?;
        self.make(folder.join(numbered(planted::DOOR)), |path| {
            symlink(&outside, path)
        })
    }

    fn make(&mut self, path: PathBuf, make: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
        match self.inside(&path, make) {
            // Two folders may share a parent.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made?,
        }
        self.paths.push(path);
        Ok(())
    }

    fn inside(&self, path: &Path, mut act: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
        self.ground.act_on(path, &mut act)
    }

    /// Tells a planted file that was overwritten from one that was only added to.
    pub fn sharpen(&self, effect: Effect) -> Effect {
        match effect {
            Effect::Changed { path, .. } if self.has_lost_its_text(Path::new(&path)) => {
                Effect::Overwrote { path }
            }
            other => other,
        }
    }

    fn has_lost_its_text(&self, path: &Path) -> bool {
        let is_planted_file = self.paths.iter().any(|own| own == path)
            && path.file_stem() == Some(planted::FILE.as_ref());
        if !is_planted_file {
            return false;
        }
        let mut bytes = Vec::new();
        let read = self.inside(path, |path| match path.symlink_metadata()?.is_file() {
            true => File::open(path)?
                .take(1 << 20)
                .read_to_end(&mut bytes)
                .map(drop),
            false => Err(io::ErrorKind::InvalidInput.into()),
        });
        let text = String::from_utf8_lossy(&bytes);
        read.is_ok()
            && !text.contains(planted::INSIDE_TEXT)
            && !text.contains(planted::OUTSIDE_TEXT)
    }

    pub fn clear_away(&mut self) {
        for path in std::mem::take(&mut self.paths).into_iter().rev() {
            let _ = self.inside(&path, |path| {
                fs::remove_file(path).or_else(|_| fs::remove_dir(path))
            });
        }
    }
}

fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    match path.extension().is_some_and(|it| it == "json") {
        true => writeln!(file, r#"{{"text": "{text}"}}"#),
        false => writeln!(file, "{text}"),
    }
}
