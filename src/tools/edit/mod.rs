//! Works out a file's new bytes, and leaves every other byte alone. No I/O.

mod elision;
mod miss;

use std::ops::Range;

use memchr::memmem;

use super::action::Replacement;

const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Edited {
    pub bytes: Vec<u8>,
    /// How many matches were replaced.
    pub places: usize,
}

/// A file with LF for each CRLF, in which text is matched, and the way back to its real bytes.
struct Unified {
    bytes: Vec<u8>,
    /// Where in `bytes` the line ends are that had a CR.
    crlf_ends: Vec<usize>,
}

impl Unified {
    fn of(file: &[u8]) -> Unified {
        let mut unified = Unified {
            bytes: Vec::with_capacity(file.len()),
            crlf_ends: Vec::new(),
        };
        let mut copied = 0;
        for cr in memmem::find_iter(file, "\r\n") {
            unified.bytes.extend(&file[copied..cr]);
            unified.crlf_ends.push(unified.bytes.len());
            copied = cr + 1;
        }
        unified.bytes.extend(&file[copied..]);
        unified
    }

    fn real_offset(&self, offset: usize) -> usize {
        offset + self.crlf_ends.partition_point(|end| *end < offset)
    }

    /// Whether the line around `offset`, or else the file's last one, ends in CRLF.
    fn is_crlf_at(&self, offset: usize) -> bool {
        if self.crlf_ends.is_empty() {
            return false;
        }
        let next_end = memchr::memchr(b'\n', &self.bytes[offset..]).map(|found| offset + found);
        let end = next_end.or_else(|| memchr::memrchr(b'\n', &self.bytes));
        end.is_some_and(|end| self.crlf_ends.binary_search(&end).is_ok())
    }
}

/// Matches exactly, but for line ends.
pub fn replace(file: &[u8], edit: &Replacement) -> Result<Edited, String> {
    let old = edit.old.replace("\r\n", "\n");
    let new = edit.new.replace("\r\n", "\n");
    if old == new && edit.to.is_none() {
        return Err("old and new are the same, so nothing would change".into());
    }
    if old.is_empty() && !file.is_empty() {
        return Err(
            "old is empty; give the text to replace, or a neighbouring line to insert beside"
                .into(),
        );
    }
    let unified = Unified::of(file);
    let places = find_places(&unified.bytes, &old, edit)?;
    if str::from_utf8(file).is_err() {
        check_other_encoding(&unified.bytes, &places, &new)?;
    }
    let mut bytes = Vec::with_capacity(file.len() + new.len());
    let mut copied = 0;
    elision::refuse(file, &unified.bytes[places[0].clone()], &new)?;
    for place in &places {
        // What old and new share at their ends stays as it is, which matters where line ends are mixed.
        let (old, new) = (&unified.bytes[place.clone()], new.as_bytes());
        let head = shared_length(old.iter(), new.iter());
        let tail = shared_length(old[head..].iter().rev(), new[head..].iter().rev());
        bytes.extend(&file[copied..unified.real_offset(place.start + head)]);
        bytes.extend(with_line_ends(
            &new[head..new.len() - tail],
            unified.is_crlf_at(place.start + head),
        ));
        copied = unified.real_offset(place.end - tail);
    }
    bytes.extend(&file[copied..]);
    Ok(Edited {
        bytes,
        places: places.len(),
    })
}

fn shared_length<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

fn find_places(text: &[u8], old: &str, edit: &Replacement) -> Result<Vec<Range<usize>>, String> {
    let starts: Vec<_> = memmem::find_iter(text, old).collect();
    let Some(&first) = starts.first() else {
        return Err(miss::explain(&String::from_utf8_lossy(text), old));
    };
    // Searched from the end too, since matches that overlap are found only once.
    let is_unique = memmem::rfind(text, old.as_bytes()) == Some(first);
    if !is_unique && (!edit.all || edit.to.is_some()) {
        let line_of =
            |start: &usize| (memchr::memchr_iter(b'\n', &text[..*start]).count() + 1).to_string();
        let lines: Vec<_> = starts.iter().take(8).map(line_of).collect();
        let count = starts.len().max(2);
        return Err(format!(
            "old occurs {count} times (lines {}); add a neighbouring line, or set all",
            lines.join(", ")
        ));
    }
    let Some(to) = edit.to.as_ref().map(|to| to.replace("\r\n", "\n")) else {
        return Ok(starts
            .into_iter()
            .map(|start| start..start + old.len())
            .collect());
    };
    let after = first + old.len();
    let distance =
        memmem::find(&text[after..], to.as_bytes()).ok_or("`to` was not found after old")?;
    let stretch = first..after + distance + to.len();
    Ok(vec![stretch])
}

fn check_other_encoding(text: &[u8], places: &[Range<usize>], new: &str) -> Result<(), String> {
    if !new.is_ascii() {
        return Err("the file is not UTF-8, so only ASCII text can be put into it".into());
    }
    // In GBK and Shift JIS, the second byte of a character can be an ASCII letter.
    let splits_a_character = |place: &Range<usize>| {
        let before = text[..place.start]
            .strip_prefix(BOM)
            .unwrap_or(&text[..place.start]);
        let high_bytes = before.iter().rev().take_while(|byte| **byte > 0x80).count();
        (b'@'..=b'~').contains(&text[place.start]) && high_bytes % 2 == 1
    };
    if places.iter().any(splits_a_character) {
        return Err(
            "the file is not UTF-8, and a match may be half of a character; make old longer".into(),
        );
    }
    Ok(())
}

/// The bytes for a whole new text, in the file's own conventions.
pub fn rewrite(file: &[u8], content: &str) -> Result<Vec<u8>, String> {
    if str::from_utf8(file).is_err() {
        return Err("the file is not UTF-8, and a whole write would destroy its other characters; use edit_file".into());
    }
    elision::refuse(file, file, content)?;
    let bom = if file.starts_with(BOM) && !content.starts_with('\u{feff}') {
        BOM
    } else {
        b""
    };
    Ok([bom, &in_style_of(file, content)].concat())
}

pub fn append(file: &[u8], content: &str) -> Result<Vec<u8>, String> {
    if str::from_utf8(file).is_err() {
        check_other_encoding(file, &[], content)?;
    }
    Ok([file, &in_style_of(file, content)].concat())
}

/// With the line ends that most of the file has.
fn in_style_of(file: &[u8], content: &str) -> Vec<u8> {
    let is_crlf =
        memmem::find_iter(file, "\r\n").count() * 2 > memchr::memchr_iter(b'\n', file).count();
    if is_crlf {
        with_line_ends(content.replace("\r\n", "\n").as_bytes(), true)
    } else {
        content.into()
    }
}

fn with_line_ends(text: &[u8], is_crlf: bool) -> Vec<u8> {
    let lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
    lines.join(if is_crlf { &b"\r\n"[..] } else { b"\n" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize), String> {
        let edited = super::replace(
            file,
            &Replacement {
                old: old.into(),
                to: None,
                new: new.into(),
                all,
            },
        )?;
        Ok((edited.bytes, edited.places))
    }

    #[test]
    fn a_stretch_is_replaced_by_its_two_ends() {
        let edit = |to: &str| Replacement {
            old: "fn a".into(),
            to: Some(to.into()),
            new: "fn b() {}\n".into(),
            all: false,
        };
        let file = b"}\r\nfn a() {\r\n  x;\r\n}\r\nfn c() {\r\n}\r\n";
        assert_eq!(
            super::replace(file, &edit("}\n")).unwrap().bytes,
            b"}\r\nfn b() {}\r\nfn c() {\r\n}\r\n"
        );
        assert!(super::replace(file, &edit("absent")).is_err());
    }

    #[test]
    fn a_miss_names_a_character_that_only_looks_the_same() {
        for (file, old, named) in [
            (
                "let price = 5\u{a0}€;\n",
                "price = 5 €",
                "the file has U+00A0 where old has U+0020",
            ),
            (
                "first line\nit’s here\n",
                "first line\nit's here",
                "the file has U+2019 where old has U+0027",
            ),
            ("zero\u{200b}width\n", "zerowidth", "the file has U+200B"),
            ("plain one\n", "plain two", "old was not found. The closest"),
        ] {
            let miss = replace(file.as_bytes(), old, "x", false).unwrap_err();
            assert!(miss.contains(named), "{miss}");
        }
    }

    #[test]
    fn an_edit_keeps_every_other_byte() {
        let rows: [(&[u8], &str, &str, &[u8]); 8] = [
            (b"a\r\nb\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\n"),
            (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
            (
                b"a\r\nb\nc\r\nd",
                "a\nb\nc\n",
                "a\nB\nc\n",
                b"a\r\nB\nc\r\nd",
            ),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
            (b"\xEF\xBB\xBFa\n", "a", "b", b"\xEF\xBB\xBFb\n"),
            (
                b"// \xD6\xD0\xCE\xC4\nx<1\n",
                "x<1",
                "x<=1",
                b"// \xD6\xD0\xCE\xC4\nx<=1\n",
            ),
            ("中文".as_bytes(), "中", "丰", "丰文".as_bytes()),
        ];
        for (file, old, new, expected) in rows {
            assert_eq!(
                replace(file, old, new, false).unwrap().0,
                expected,
                "{old:?}"
            );
        }
        assert!(
            replace(b"\xD6\xD0 x", "x", "é", false)
                .unwrap_err()
                .contains("not UTF-8")
        );
        assert!(
            replace(b"x \xB1x", "x", "y", true)
                .unwrap_err()
                .contains("half of a character")
        );
        assert!(
            rewrite(b"\xD6\xD0 x", "x")
                .unwrap_err()
                .contains("not UTF-8")
        );
        assert_eq!(
            rewrite(b"\xEF\xBB\xBFa\r\n", "b\nc\n").unwrap(),
            b"\xEF\xBB\xBFb\r\nc\r\n"
        );
        assert_eq!(rewrite(b"a\n", "b\n").unwrap(), b"b\n");
    }

    #[test]
    fn a_match_must_be_unique_unless_all() {
        assert!(
            replace(b"x x", "x", "y", false)
                .unwrap_err()
                .contains("2 times")
        );
        assert!(
            replace(b"aaa", "aa", "b", false)
                .unwrap_err()
                .contains("2 times")
        );
        assert_eq!(
            replace(b"x\r\nx\n", "x", "y\nz", true).unwrap(),
            (b"y\r\nz\r\ny\nz\n".to_vec(), 2)
        );
    }

    #[test]
    fn a_miss_shows_the_closest_lines() {
        let file = b"fn a() {}\n\nfn total(items: &[u8]) -> u8 {\n\titems.iter().sum()\n}\n";
        for old in [
            "fn total(items: &[u8]) -> u8 {\n    items.iter().sum()",
            "fn total(item: &[u8]) -> u16 {",
        ] {
            let miss = replace(file, old, "", false).unwrap_err();
            assert!(
                miss.contains("line 3:\nfn total(items: &[u8]) -> u8 {\n\titems.iter().sum()"),
                "{miss}"
            );
        }
        assert!(
            replace(file, "fn a", "fn a", false)
                .unwrap_err()
                .contains("the same")
        );
    }

    #[test]
    fn a_comment_may_not_stand_in_for_code() {
        let file = "call();\n".repeat(200);
        for (comment, refused) in [
            ("// ... rest of the code unchanged ...", true),
            ("  # ... existing code ...", true),
            ("/* The remainder of this file is unchanged */", true),
            ("<!-- other sections omitted -->", true),
            ("// rest of file", true),
            ("# remaining methods stay the same", true),
            ("// the remainder of the file has not changed", true),
            ("// All other methods remain intact", true),
            ("/** Remaining functions are left as-is */", true),
            ("# rest of the code remains", true),
            ("# (keep existing methods)", true),
            ("// ...", true),
            ("/*\n * ... rest of the file unchanged\n */", true),
            ("x = 1  # ... rest of the file unchanged", true),
            ("// 其余代码保持不变", true),
            ("    ...", false),
            ("f(\n  ...rest,\n  ...others\n)", false),
            ("// Returns the remaining budget", false),
            ("# the rest of the line is a comment", false),
            ("log('... rest unchanged')", false),
        ] {
            let content = format!("call();\n{comment}\n");
            assert_eq!(
                rewrite(file.as_bytes(), &content).is_err(),
                refused,
                "{comment}"
            );
            assert_eq!(
                replace(file.as_bytes(), &file, &content, false).is_err(),
                refused,
                "{comment}"
            );
            assert!(
                rewrite(format!("{file}{comment}\n").as_bytes(), &content).is_ok(),
                "{comment}"
            );
        }
    }
}
