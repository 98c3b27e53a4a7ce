//! The forms in which brackets and `|` do not mean what they usually do: functions, `case`, `[[ ]]`, sums and arrays.

use super::{Lexed, Lexer, ListEnd, Pending, words};
use crate::shell::syntax::{Item, Word};

/// What follows a `(` that starts a piece.
pub fn parenthesis(lexer: &mut Lexer, pending: &mut Pending) -> Lexed<()> {
    let is_loop_head = pending.command.program() == "for";
    let may_be_sum = !pending.has_begun || is_loop_head;
    if may_be_sum && lexer.cursor.eat("(") {
        words::arithmetic(lexer)?;
        pending.command.words = vec![Word::literal("((")];
        pending.has_begun = true;
        lexer.end_command(pending);
        return Ok(());
    }
    if !pending.has_begun {
        return lexer.subshell(ListEnd::Parenthesis);
    }
    lexer.cursor.skip_blanks();
    let names_function = pending.command.words.len() == 1 && lexer.cursor.eat(")");
    if !names_function {
        return Err("a ( stands in the middle of a command; quote it".into());
    }
    let definition = std::mem::take(&mut pending.command);
    lexer
        .items
        .push(Item::Function(definition.program().into()));
    pending.has_begun = false;
    Ok(())
}

/// What follows the keyword `function`.
pub fn function(lexer: &mut Lexer) -> Lexed<()> {
    lexer.cursor.skip_blanks();
    let name = words::word(lexer)?;
    lexer.cursor.skip_blanks();
    lexer.cursor.eat("()");
    lexer.items.push(Item::Function(name.text));
    Ok(())
}

/// What follows the keyword `case`, up to its first branch's commands.
pub fn case(lexer: &mut Lexer, pending: &mut Pending) -> Lexed<()> {
    lexer.cursor.skip_blanks();
    words::word(lexer)?;
    lexer.cursor.skip_empty_lines();
    if !lexer.cursor.eat_word("in") {
        return Err("write `case WORD in`".into());
    }
    lexer.items.push(Item::Operator("case"));
    pending.open_cases += 1;
    case_pattern(lexer, pending)
}

/// The next branch's `a | b)`, unless `esac` comes.
pub fn case_pattern(lexer: &mut Lexer, pending: &Pending) -> Lexed<()> {
    if pending.open_cases == 0 {
        return Err(";; stands outside a `case`".into());
    }
    if !pending.heredocs.is_empty() {
        return Err("put ;; after the here-document's end".into());
    }
    lexer.cursor.skip_empty_lines();
    let mut ahead = lexer.cursor;
    if ahead.eat_word("esac") {
        return Ok(());
    }
    lexer.cursor.eat("(");
    loop {
        lexer.cursor.skip_blanks();
        words::word(lexer)?;
        lexer.cursor.skip_blanks();
        match lexer.cursor.take_char() {
            Some('|') => {}
            Some(')') => return Ok(()),
            _ => return Err("a `case` pattern lacks its )".into()),
        }
    }
}

/// What follows `[[`. Only the substitutions in it matter.
pub fn condition(lexer: &mut Lexer, pending: &mut Pending) -> Lexed<()> {
    loop {
        lexer.cursor.skip_blanks();
        if lexer.cursor.eat_word("]]") {
            break;
        }
        if lexer.cursor.rest.is_empty() {
            return Err("a closing ]] is missing".into());
        }
        let start = lexer.cursor;
        words::word(lexer)?;
        let is_at_operator = lexer.cursor.since(start).is_empty();
        if is_at_operator {
            lexer.cursor.take_char();
        }
    }
    pending.command.words.push(Word::literal("[["));
    pending.has_begun = true;
    Ok(())
}

/// What follows `NAME=(`.
pub fn array(lexer: &mut Lexer) -> Lexed<Word> {
    loop {
        lexer.cursor.skip_empty_lines();
        if lexer.cursor.eat(")") {
            return Ok(Word::unknown("(...)"));
        }
        if lexer.cursor.is_at_word_end() {
            return Err("an array lacks its closing )".into());
        }
        words::word(lexer)?;
    }
}
