//! Archives that are damaged, too large, or name places outside their folder.

use tar::EntryType;
use tempfile::TempDir;

use super::super::archive::{Format, unpack};
use super::*;
use crate::repository::size::{Size, SizeBudget};

/// Unpacks into the folder `module` of a new one.
fn unpacked(bytes: &[u8]) -> (TempDir, Result<(), FetchError>) {
    let top = TempDir::new().unwrap();
    let into = top.path().join("module");
    fs::create_dir(&into).unwrap();
    let budget = SizeBudget::new(Size { files: 10, bytes: 1000 });
    let outcome = unpack(Format::of(bytes).unwrap(), bytes, &into, budget);
    (top, outcome)
}

/// Each entry has a kind, a name and a link's target, and no content.
fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (kind, name, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(*kind);
        header.set_size(0);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, std::io::empty()).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn nothing_is_written_outside_the_folder() {
    let file = |name| (EntryType::Regular, name, "");
    for archive in [
        zip(&[("../escaped", "")]),
        tar_of(&[file("a/../../escaped")]),
        tar_of(&[(EntryType::Symlink, "up", ".."), file("up/escaped")]),
        tar_of(&[(EntryType::Symlink, "up", ".."), (EntryType::Symlink, "up/escaped", ".")]),
        tar_of(&[(EntryType::Link, "copy", "../escaped")]),
    ] {
        let (top, outcome) = unpacked(&archive);
        assert!(outcome.is_err());
        assert_eq!(fs::read_dir(top.path()).unwrap().count(), 1);
    }
}

#[test]
fn links_inside_the_archive_are_kept() {
    let (top, outcome) = unpacked(&tar_of(&[
        (EntryType::Directory, "./", ""),
        (EntryType::Regular, "./main.tf", ""),
        (EntryType::Symlink, "./a/soft.tf", "../main.tf"),
        (EntryType::Link, "./a/b/hard.tf", "./main.tf"),
    ]));
    outcome.unwrap();
    for link in ["module/a/soft.tf", "module/a/b/hard.tf"] {
        assert!(top.path().join(link).is_file(), "{link}");
    }
}

#[test]
fn an_archive_past_the_limit_is_refused() {
    let large = "#".repeat(600);
    let deep = "a/".repeat(10) + "main.tf";
    for files in [[("a", &*large), ("b", &large)], [(&deep, ""), ("b", "")]] {
        for archive in [zip(&files), tar_gz(&files)] {
            assert!(unpacked(&archive).1.unwrap_err().is_past_limit());
        }
    }
}

#[test]
fn a_cut_archive_is_never_taken_for_a_smaller_one() {
    let files = [("a.tf", "# a"), ("b.tf", "# b")];
    for archive in [zip(&files), tar_gz(&files)] {
        for length in 4..archive.len() {
            let (top, outcome) = unpacked(&archive[..length]);
            let last = fs::read_to_string(top.path().join("module/b.tf")).unwrap_or_default();
            assert!(outcome.is_err() || last == "# b", "cut at {length}");
        }
    }
}
