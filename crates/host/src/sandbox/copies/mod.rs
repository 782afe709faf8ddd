//! Copies of the user's files, on which a server works in place of the originals.
//!
//! | File | Job |
//! |---|---|
//! | `holder` | The temporary folder that they lie in |
//! | `tree` | Copies a folder, without what is large and only read |
//! | `survey` | Finds what has changed in a copy |

mod holder;
mod survey;
pub mod tree;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use mcprove_model::{Effect, effect::planted};

use super::{
    plant::{Ground, Planted},
    read_bounded,
    writes::{A_MOMENT, listed},
};
pub use holder::Holder;
pub use survey::Survey;

/// One copy.
#[derive(Clone)]
pub struct Place {
    /// Where we have it, with links resolved.
    pub copy: PathBuf,
    /// The path that effects and requests give for it.
    pub known_as: PathBuf,
    pub original: Option<PathBuf>,
}

pub struct Places {
    pub all: Vec<Place>,
    /// Whether the server finds a copy where we do. In a container it is at `known_as`.
    pub are_shared: bool,
}

impl Places {
    fn holding<'p>(&self, path: &'p Path) -> Option<(&Place, &'p Path)> {
        let with_rest = |place| Some((place, path.strip_prefix(&(place as &Place).known_as).ok()?));
        self.all
            .iter()
            .filter_map(with_rest)
            .max_by_key(|(place, _)| &place.known_as)
    }
}

impl Ground for Places {
    fn act_on(&self, path: &Path, act: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
        let (place, rest) = self.holding(path).ok_or(io::ErrorKind::NotFound)?;
        // The top of a copy is neither to be made nor to be removed.
        let (folder, name) = rest
            .parent()
            .zip(rest.file_name())
            .ok_or(io::ErrorKind::AlreadyExists)?;
        // We are not confined, and a link in the copy may lead to the user's own files.
        let folder = place.copy.join(folder).canonicalize()?;
        match folder.starts_with(&place.copy) {
            true => act(&folder.join(name)),
            false => Err(io::ErrorKind::PermissionDenied.into()),
        }
    }

    fn link_to(&self, path: &Path) -> PathBuf {
        match self.holding(path) {
            Some((place, rest)) if self.are_shared => place.copy.join(rest),
            _ => path.to_owned(),
        }
    }
}

/// The copies of one state of a sandbox, and what has become of them.
pub struct Copies {
    surveys: Vec<Survey>,
    planted: Planted,
    /// When the effects were last taken, unless a process has been launched since.
    pub taken_at: Option<Instant>,
}

impl Copies {
    /// `served` are the folders that the server works in.
    pub fn new(places: Places, served: &[PathBuf]) -> Self {
        let survey = |place: &Place| Survey::new(place.clone(), served);
        Self {
            surveys: places.all.iter().map(survey).collect(),
            planted: Planted::new(Arc::new(places)),
            taken_at: None,
        }
    }

    pub fn were_just_read(&self) -> bool {
        self.taken_at.is_some_and(|it| it.elapsed() < A_MOMENT)
    }

    /// The writes since this was last asked, together with `others`.
    pub fn take_effects(&mut self, others: Vec<Effect>) -> Vec<Effect> {
        let (written, is_complete) = self.take_changes();
        let sharpened = written.into_iter().map(|it| self.planted.sharpen(it));
        let effects = listed(sharpened.chain(others).collect(), is_complete);
        if self.planted.is_laid_out() {
            self.planted.clear_away();
            self.take_changes();
        }
        self.taken_at = Some(Instant::now());
        effects
    }

    pub fn plant_for(&mut self, request: &str, folders: &[PathBuf]) {
        if planted::is_named_in(request) {
            self.planted.lay_out_for(request, folders);
            // These changes are ours.
            self.take_changes();
        }
    }

    fn take_changes(&mut self) -> (Vec<Effect>, bool) {
        let effects = self.surveys.iter_mut().flat_map(Survey::take).collect();
        (effects, self.surveys.iter().all(Survey::is_complete))
    }
}

/// `join` would put a slash after the name of a file that is a copy by itself.
pub fn below(top: &Path, inner: &Path) -> PathBuf {
    top.components().chain(inner.components()).collect()
}

/// A regular file only, since opening a FIFO would wait for good.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)?.is_file() {
        true => read_bounded(File::open(path)?),
        false => Err(io::Error::other("it is not a regular file")),
    }
}
