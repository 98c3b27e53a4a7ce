//! Works out a file's new bytes, and leaves every other byte alone. No I/O.

use std::collections::HashMap;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Replaces `old` with `new`, matching exactly but for line ends. Gives the new bytes and the number of matches.
pub fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize), String> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old == new {
        return Err("old and new are the same, so nothing would change".into());
    }
    if old.is_empty() && !file.is_empty() {
        return Err(
            "old is empty; give the text to replace, or a neighbouring line to insert beside"
                .into(),
        );
    }
    if !new.is_ascii() && str::from_utf8(file).is_err() {
        return Err("the file is not UTF-8, so only ASCII text can be put into it".into());
    }
    // `plain` is the file without the CR of each CRLF, and `dropped` says where in it those were.
    let dropped: Vec<_> = memmem::find_iter(file, "\r\n")
        .enumerate()
        .map(|(n, at)| at - n)
        .collect();
    let kept = file
        .iter()
        .enumerate()
        .filter(|(at, byte)| **byte != b'\r' || file.get(at + 1) != Some(&b'\n'));
    let plain: Vec<u8> = kept.map(|(_, byte)| *byte).collect();
    let real = |at: usize| at + dropped.partition_point(|cr| *cr < at);

    let places: Vec<_> = memmem::find_iter(&plain, &old).collect();
    let Some(&first) = places.first() else {
        return Err(miss(&String::from_utf8_lossy(&plain), &old));
    };
    if !all && memmem::rfind(&plain, old.as_bytes()) != Some(first) {
        let count = places.len().max(2);
        return Err(format!(
            "old occurs {count} times; add a neighbouring line, or set all"
        ));
    }
    // In GBK and Shift JIS, the second byte of a character can be an ASCII letter.
    let splits = |at: &usize| {
        let before = plain[..*at].strip_prefix(BOM).unwrap_or(&plain[..*at]);
        before.iter().rev().take_while(|byte| **byte > 0x80).count() % 2 == 1
    };
    if old.starts_with(|c| ('@'..='~').contains(&c))
        && str::from_utf8(file).is_err()
        && places.iter().any(splits)
    {
        return Err(
            "the file is not UTF-8, and a match may be half of a character; make old longer".into(),
        );
    }
    refuse_elision(file, &old, &new)?;

    // Lines that old and new share stay as they are, which matters where line ends are mixed.
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..]
        .iter()
        .rev()
        .zip(new[head..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let changed = &new[head..new.len() - tail];
    let line_ends: Vec<_> = if changed.contains(&b'\n') {
        memchr::memchr_iter(b'\n', &plain).collect()
    } else {
        Vec::new()
    };
    let (mut out, mut copied) = (Vec::with_capacity(file.len() + new.len()), 0);
    for at in &places {
        let nearest = line_ends
            .get(line_ends.partition_point(|end| *end < at + head))
            .or(line_ends.last());
        out.extend(&file[copied..real(at + head)]);
        out.extend(with_line_ends(
            changed,
            nearest.is_some_and(|end| dropped.binary_search(end).is_ok()),
        ));
        copied = real(at + old.len() - tail);
    }
    out.extend(&file[copied..]);
    Ok((out, places.len()))
}

/// The bytes for a whole new text, in the file's own conventions.
pub fn rewrite(file: &[u8], content: &str) -> Result<Vec<u8>, String> {
    let Ok(old) = str::from_utf8(file) else {
        return Err("the file is not UTF-8, and a whole write would destroy its other characters; use edit_file".into());
    };
    refuse_elision(file, old, content)?;
    let crlf = old.matches("\r\n").count() * 2 > old.matches('\n').count();
    let content = if crlf {
        &content.replace("\r\n", "\n")
    } else {
        content
    };
    let bom = if file.starts_with(BOM) && !content.starts_with('\u{feff}') {
        BOM
    } else {
        b""
    };
    Ok([bom, &with_line_ends(content.as_bytes(), crlf)].concat())
}

fn with_line_ends(text: &[u8], crlf: bool) -> Vec<u8> {
    text.split(|byte| *byte == b'\n')
        .collect::<Vec<_>>()
        .join(if crlf { &b"\r\n"[..] } else { b"\n" })
}

/// Models sometimes put a comment in the place of code that they mean to keep.
fn refuse_elision(file: &[u8], old: &str, new: &str) -> Result<(), String> {
    static ELISION: LazyLock<Regex> = LazyLock::new(|| {
        let what = r"\b(?:rest|remainder|remaining|existing|previous|original|earlier|others?|(?:everything|all) else)\b";
        let same = concat!(
            r"\b(?:un(?:changed|modified|touched)|the same|same as|identical|intact|as[ -]is|as before|as they were|",
            r"not (?:been )?(?:changed|modified|shown)|no changes?|omitted|elided|truncated|preserved|kept|",
            r"goes? here|remains?|stays?|continues?)\b",
        );
        let dots = r"(?:\.\.\.|…)";
        let kept = r"[ (\[]*(?:keep|leave|no changes? to) (?:all )?(?:the )?(?:rest|existing|remaining|other)\b";
        let phrase = format!(
            r"{dots}.*(?:{what}|{same})|(?:{what}|{same}).*{dots}|{what}.*{same}|for brevity|省略|(?:其余|其他).*不变"
        );
        let alone = format!(
            r"(?:the )?rest of (?:the )?\w+|(?:existing|more) code|snip|same as before|(?:code )?unchanged(?: code)?|{dots}"
        );
        let opener = r#"(?:(?:^|[ \t{])(?://|#|/\*+|<!--|""")|^[ \t]*(?:--|\*|\.\.\.))"#;
        Regex::new(&format!(
            r#"(?imR-u){opener}(?:.*(?:{phrase}).*|{kept}.*|[ (\[]*(?:{alone})[ )\].*/>}}"-]*$)"#
        ))
        .unwrap()
    });
    if new.lines().count() + 3 > old.lines().count() {
        return Ok(());
    }
    let comments = ELISION
        .find_iter(new.as_bytes())
        .map(|comment| comment.as_bytes().trim_ascii());
    match comments
        .into_iter()
        .find(|comment| memmem::find(file, comment).is_none())
    {
        Some(comment) => Err(format!(
            "`{}` stands in for code that would be lost; write that code out, or edit only the lines that change",
            String::from_utf8_lossy(comment)
        )),
        None => Ok(()),
    }
}

/// Shows the real lines that look most like `old`.
fn miss(file: &str, old: &str) -> String {
    let lines: Vec<_> = file
        .trim_start_matches('\u{feff}')
        .lines()
        .take(200_000)
        .collect();
    let wanted: HashMap<_, _> = old
        .lines()
        .map(str::trim)
        .zip(0..)
        .filter(|(line, _)| line.len() > 2)
        .collect();
    // Each line that matches but for its indentation votes for the place where `old` would start.
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some(index) = wanted.get(line.trim()) {
            *votes.entry(at.saturating_sub(*index)).or_default() += line.trim().len();
        }
    }
    let by_vote = votes
        .into_iter()
        .max_by_key(|&(at, weight)| (weight, std::cmp::Reverse(at)))
        .map(|(at, _)| at);
    let by_likeness = || {
        let (index, longest) = old
            .lines()
            .enumerate()
            .max_by_key(|(_, line)| line.trim().len())?;
        let likeness = |line: &str| {
            strsim::sorensen_dice(
                &line[..line.floor_char_boundary(300)],
                &longest[..longest.floor_char_boundary(300)],
            )
        };
        let best = lines
            .iter()
            .take(20_000)
            .map(|line| likeness(line))
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(best.0.saturating_sub(index))
    };
    let Some(start) = by_vote.or_else(by_likeness) else {
        return "old was not found: the file is empty".into();
    };
    let closest = lines[start..]
        .iter()
        .take(old.lines().count().min(40) + 1)
        .copied()
        .collect::<Vec<_>>();
    format!(
        "old was not found. The closest text, from line {}:\n{}",
        start + 1,
        closest.join("\n")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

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
