//! Programs that run a command which they are given, such as `sudo`, `xargs` and `bash -c`.
//!
//! Their options differ from system to system, so each word that could begin the command is taken for one.

use super::{Expansion, Reader, Word};

/// The command follows their options.
const PREFIXES: [&str; 27] = [
    "builtin",
    "bunx",
    "busybox",
    "caffeinate",
    "chronic",
    "chrt",
    "command",
    "doas",
    "env",
    "exec",
    "fakeroot",
    "ionice",
    "ltrace",
    "nice",
    "nohup",
    "npx",
    "pkexec",
    "runuser",
    "setsid",
    "stdbuf",
    "strace",
    "sudo",
    "time",
    "timeout",
    "unbuffer",
    "unshare",
    "uvx",
];
/// The command follows one more word, such as a file.
const PREFIXES_WITH_OPERAND: [&str; 3] = ["chroot", "flock", "taskset"];
/// The command follows `run` or `exec`.
const RUNNERS: [&str; 10] =
    ["bundle", "conda", "direnv", "mise", "npm", "pipenv", "pnpm", "poetry", "uv", "yarn"];
const SHELLS: [&str; 7] = ["ash", "bash", "dash", "fish", "ksh", "sh", "zsh"];
/// They take a script after `-c`, as shells do.
const SCRIPT_TAKERS: [&str; 5] = ["flock", "npx", "runuser", "script", "su"];
/// The most commands that are taken from wrappers, in one line.
const MAX_WRAPPED: usize = 200;

impl Reader {
    /// Adds the commands that `command` may run.
    pub(super) fn unwrap(&mut self, command: &[Word]) {
        let [program, args @ ..] = command else { return };
        let Some(program) = program.program() else { return };
        let was_wrapped = std::mem::replace(&mut self.is_wrapped, true);
        self.nested(|reader| reader.arguments_of(&program, args));
        self.is_wrapped = was_wrapped;
    }

    fn arguments_of(&mut self, program: &str, args: &[Word]) {
        let first = args.first().and_then(Word::literal).unwrap_or_default();
        if (SHELLS.contains(&program) || SCRIPT_TAKERS.contains(&program)) && self.script_option(args) {
            return;
        }
        match program {
            // It only looks the name up.
            "command" if matches!(first, "-v" | "-V") => {}
            "env" if args.iter().any(|arg| arg.text.starts_with("--split") || has_short_option(arg, 'S')) => {
                self.line.is_incomplete = true;
            }
            // Their grammar is another, so no pattern may allow the line. What can be read of it may still be denied.
            "cmd" | "powershell" | "pwsh" => {
                self.line.is_incomplete = true;
                args.last().into_iter().for_each(|script| self.script_in(script));
            }
            "eval" => self.joined_script(args),
            "trap" => args.iter().filter(|arg| !arg.is_option()).take(1).for_each(|arg| self.script_in(arg)),
            "watch" | "parallel" => {
                self.line.is_incomplete |= program == "parallel";
                command_starts(args, 0).into_iter().for_each(|at| self.joined_script(&args[at..]));
            }
            // They give a program another name.
            "alias" | "hash" => self.line.is_incomplete |= args.len() > 1 || first.contains('='),
            "source" | "." => self.script_file(args),
            "xargs" => self.xargs(args),
            "find" => self.find(args),
            _ if SHELLS.contains(&program) && !matches!(first, "--version" | "--help") => {
                self.script_file(args)
            }
            _ if PREFIXES.contains(&program) => self.prefixed(args, 0),
            _ if PREFIXES_WITH_OPERAND.contains(&program) => self.prefixed(args, 1),
            _ if RUNNERS.contains(&program) && matches!(first, "run" | "exec") => {
                self.prefixed(&args[1..], 0)
            }
            _ => {}
        }
    }

    fn wrapped(&mut self, command: &[Word]) {
        if self.line.wrapped.len() >= MAX_WRAPPED {
            self.line.is_incomplete = true;
            return;
        }
        self.line.wrapped.push(command.to_vec());
        self.unwrap(command);
    }

    fn prefixed(&mut self, args: &[Word], operands: usize) {
        command_starts(args, operands).into_iter().for_each(|at| self.wrapped(&args[at..]));
    }

    /// Reads the script after `-c`, and gives whether there is that option.
    fn script_option(&mut self, args: &[Word]) -> bool {
        let is_script_option = |arg: &Word| has_short_option(arg, 'c') || arg.text == "--command";
        let Some(at) = args.iter().position(is_script_option) else { return false };
        let mut operands = args[at + 1..].iter().filter(|arg| !arg.is_option());
        match operands.next() {
            Some(script) => self.script_in(script),
            None => self.line.is_incomplete = true,
        }
        // The script may run its own arguments, and an option's value may have come before it.
        for text in operands.filter_map(Word::literal) {
            if let Some(nodes) = self.parse(text) {
                self.nodes(&nodes);
            }
        }
        true
    }

    fn script_in(&mut self, word: &Word) {
        self.joined_script(std::slice::from_ref(word));
    }

    fn joined_script(&mut self, words: &[Word]) {
        match words.iter().map(Word::literal).collect::<Option<Vec<_>>>() {
            Some(texts) => self.script(&texts.join(" ")),
            None => self.line.is_incomplete = true,
        }
    }

    /// A file is a program like any other. A script from a pipe is part of the line, and cannot be seen.
    fn script_file(&mut self, args: &[Word]) {
        let is_file =
            |arg: &Word| arg.program().is_some() && !arg.text.starts_with("/dev/") && arg.text != "-";
        let reads_input = args.iter().take_while(|arg| arg.is_option()).any(|arg| has_short_option(arg, 's'));
        self.line.is_incomplete |=
            reads_input || !args.iter().find(|arg| !arg.is_option()).is_some_and(is_file);
    }

    /// Its input becomes further arguments, or takes the place of `{}`.
    fn xargs(&mut self, args: &[Word]) {
        for at in command_starts(args, 0).into_iter().filter(|at| args[*at].text != "{}") {
            let mut command = with_placeholders(&args[at..]);
            command.push(Word::unknown());
            self.wrapped(&command);
        }
    }

    fn find(&mut self, args: &[Word]) {
        let is_action = |arg: &Word| matches!(&*arg.text, "-exec" | "-execdir" | "-ok" | "-okdir");
        for action in args.split(is_action).skip(1) {
            let end = action.iter().position(|arg| matches!(&*arg.text, ";" | "+")).unwrap_or(action.len());
            self.wrapped(&with_placeholders(&action[..end]));
        }
    }
}

/// The places in a wrapper's arguments where its command may begin, when `operands` other words come first.
fn command_starts(args: &[Word], mut operands: usize) -> Vec<usize> {
    let mut starts = Vec::new();
    for (at, arg) in args.iter().enumerate() {
        let is_number = arg.text.starts_with(|c: char| c.is_ascii_digit()) && operands == 0;
        if arg.text.starts_with('-') || arg.known_start().contains('=') || is_number {
            continue;
        }
        starts.push(at);
        if at > 0 && may_take_value(&args[at - 1]) {
            continue;
        }
        if operands == 0 {
            break;
        }
        operands -= 1;
    }
    starts
}

/// Whether the next word may be this one's value.
pub fn may_take_value(word: &Word) -> bool {
    word.is_option() && word.text != "--" && !word.text.contains('=')
}

/// Whether `word` is a group of one-letter options, such as `-lc`, with this letter.
pub fn has_short_option(word: &Word, letter: char) -> bool {
    word.is_option() && !word.text.starts_with("--") && word.known_start().contains(letter)
}

fn with_placeholders(words: &[Word]) -> Vec<Word> {
    let fill = |word: &Word| {
        if word.text.contains("{}") {
            Word { expansion: Expansion::OneWord, ..Word::unknown() }
        } else {
            word.clone()
        }
    };
    words.iter().map(fill).collect()
}
