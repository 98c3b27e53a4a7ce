//! Notices a comment that a model has put in the place of code that it means to keep. Pure.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

/// Text that has lost fewer lines than this has not dropped a stretch of code.
const LOST_LINES: usize = 3;

static ELISION: LazyLock<Regex> = LazyLock::new(|| {
    let what = r"\b(?:rest|remainder|remaining|existing|previous|original|earlier|others?|(?:everything|all) else)\b";
    let same = concat!(
        r"\b(?:un(?:changed|modified|touched)|the same|same as|identical|intact|as[ -]is|as before|as they were|",
        r"not (?:been )?(?:changed|modified|shown)|no changes?|omitted|elided|truncated|preserved|kept|",
        r"goes? here|remains?|stays?|continues?)\b",
    );
    let dots = r"(?:\.\.\.|…)";
    // Anywhere in a comment: "... existing code", "the rest is unchanged".
    let phrase = format!(
        r"{dots}.*(?:{what}|{same})|(?:{what}|{same}).*{dots}|{what}.*{same}|for brevity|省略|(?:其余|其他).*不变"
    );
    // At its start: "keep the existing methods".
    let order = r"[ (\[]*(?:keep|leave|no changes? to) (?:all )?(?:the )?(?:rest|existing|remaining|other)\b";
    // All of it: "rest of file".
    let alone = format!(
        r"(?:the )?rest of (?:the )?\w+|(?:existing|more) code|snip|same as before|(?:code )?unchanged(?: code)?|{dots}"
    );
    let comment = r#"(?:(?:^|[ \t{])(?://|#|/\*+|<!--|""")|^[ \t]*(?:--|\*|\.\.\.))"#;
    let pattern = format!(
        r#"(?imR-u){comment}(?:.*(?:{phrase}).*|{order}.*|[ (\[]*(?:{alone})[ )\].*/>}}"-]*$)"#
    );
    Regex::new(&pattern).expect("a valid pattern")
});

/// Refuses `new` in the place of `old` if it holds such a comment that `file` does not.
pub fn refuse(file: &[u8], old: &[u8], new: &str) -> Result<(), String> {
    let old_lines = old.split_inclusive(|byte| *byte == b'\n').count();
    if new.lines().count() + LOST_LINES > old_lines {
        return Ok(());
    }
    for comment in ELISION.find_iter(new.as_bytes()) {
        let comment = comment.as_bytes().trim_ascii();
        if memmem::find(file, comment).is_none() {
            return Err(format!(
                "`{}` stands in for code that would be lost; write that code out, or edit only the lines that change",
                String::from_utf8_lossy(comment)
            ));
        }
    }
    Ok(())
}
