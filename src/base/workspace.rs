//! Confines a path to the project, symbolic links included. It does not guard against a link
//! that another process swaps in after the check.

use std::path::{Component, Path, PathBuf};

/// Folders of other people's code and of tools' output, which many projects' ignore rules forget.
const TOOL_FOLDERS: [&str; 11] = [
    "node_modules",
    "venv",
    ".venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".gradle",
    ".next",
];

/// These are the same only at the top of a package. `src/build` is source.
const BUILD_FOLDERS: [&str; 5] = ["vendor", "target", "build", "dist", "coverage"];

const MANIFESTS: [&str; 12] = [
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "setup.py",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "CMakeLists.txt",
    "Makefile",
    "composer.json",
    "Gemfile",
];

/// `is_at_root` says that the folder lies in the project's root.
pub fn is_generated(folder: &Path, is_at_root: bool) -> bool {
    let name = folder.file_name().unwrap_or_default();
    let is_beside_a_manifest = || {
        MANIFESTS
            .iter()
            .any(|manifest| folder.with_file_name(manifest).exists())
    };
    if BUILD_FOLDERS.iter().any(|build| name == *build) {
        return is_at_root || is_beside_a_manifest();
    }
    TOOL_FOLDERS.iter().any(|tool| name == *tool)
}

#[derive(Clone)]
pub struct Workspace {
    /// Free of links.
    pub root: PathBuf,
}

/// A path in the project with every link resolved. Only [`Workspace::locate`] makes one.
pub struct Inside {
    real: PathBuf,
    name: String,
}

impl Inside {
    pub fn real(&self) -> &Path {
        &self.real
    }

    /// From the project's root.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Hooks and settings there start programs, and history there cannot be undone.
    pub fn is_in_git(&self) -> bool {
        self.name
            .split('/')
            .any(|part| part.eq_ignore_ascii_case(".git"))
    }
}

impl Workspace {
    /// A walk from `start` that passes over hidden, ignored and generated files, with or without git.
    pub fn walk(&self, start: &Path) -> ignore::WalkBuilder {
        let mut walk = ignore::WalkBuilder::new(start);
        // Inside a repository, git's own bounds on which ignore files count are the right ones.
        let is_in_repository = self.repository_root().is_some();
        walk.require_git(is_in_repository)
            .parents(is_in_repository || start != self.root);
        let root = self.root.clone();
        walk.filter_entry(move |entry| {
            !is_generated(entry.path(), entry.path().parent() == Some(&root))
        });
        walk
    }

    /// The top of the git repository that the project is in, or is.
    pub fn repository_root(&self) -> Option<&Path> {
        self.root
            .ancestors()
            .find(|folder| folder.join(".git").exists())
    }

    /// Empty unless the project is a subfolder of a repository.
    pub fn path_in_repository(&self) -> PathBuf {
        let path = self
            .repository_root()
            .and_then(|top| self.root.strip_prefix(top).ok());
        path.map(PathBuf::from).unwrap_or_default()
    }

    /// A path in the project as it is shown, from the root.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    pub fn locate(&self, path: impl AsRef<Path>) -> Result<Inside, String> {
        let shown = path.as_ref().display();
        let real = resolve(&self.root.join(&path))
            .ok_or_else(|| format!("{shown} is a loop of symbolic links"))?;
        let name = real
            .strip_prefix(&self.root)
            .ok()
            .filter(|_| !path.as_ref().starts_with("~"));
        let name = name
            .ok_or_else(|| format!("{shown} is outside the project; use a path under its root"))?;
        Ok(Inside {
            name: name.to_string_lossy().into_owned(),
            real,
        })
    }
}

/// Follows links as the kernel would, also where the path, or a link's target, does not exist yet.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    fn walk(real: &mut PathBuf, path: &Path, links: &mut u32) -> Option<()> {
        for component in path.components() {
            match component {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(component),
            }
            if let Ok(target) = real.read_link() {
                *links = links.checked_sub(1)?;
                real.pop();
                walk(real, &target, links)?;
            }
        }
        Some(())
    }
    let mut real = PathBuf::new();
    walk(&mut real, path, &mut 40).map(|()| real)
}

/// A folder's names in order, one to a line, with a slash after each folder.
pub fn listing(folder: &Path) -> std::io::Result<Vec<String>> {
    let entries = std::fs::read_dir(folder)?.flatten();
    let name = |entry: std::fs::DirEntry| {
        entry.file_name().to_string_lossy().into_owned()
            + if entry.path().is_dir() { "/" } else { "" }
    };
    let mut names: Vec<_> = entries.map(name).collect();
    names.sort();
    Ok(names)
}
