//! Every command of dsh, as its real `--help` describes it.

use std::sync::LazyLock;

use dsh_tests::Dsh;

/// `dsh --help`, and below it all commands of the default profile.
pub static ROOT: LazyLock<Help> = LazyLock::new(|| Help::ask(&Dsh::new([]), &[]));

/// The help of plain `dsh`. The host answers `dsh --help` itself, so the row is given a command to be asked by.
pub static CHAT: LazyLock<Help> = LazyLock::new(|| Help {
    words: Vec::new(),
    text: Dsh::new([]).invoke(&["--set", "chat.command=chat", "chat", "--help"]).ok().out,
    subcommands: Vec::new(),
});

pub struct Help {
    /// Those after `dsh`.
    pub words: Vec<String>,
    pub text: String,
    pub subcommands: Vec<Help>,
}

impl Help {
    fn ask(dsh: &Dsh, words: &[&str]) -> Self {
        let text = dsh.invoke(&[words, &["--help"]].concat()).ok().out;
        let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
        let listed = listed.take_while(|line| !line.is_empty());
        // A description's further lines are indented more, and so have no first word here.
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        let subcommands = names.map(|name| Self::ask(dsh, &[words, &[name]].concat())).collect();
        Self { words: words.iter().map(ToString::to_string).collect(), text, subcommands }
    }

    /// Such as `dsh session list`.
    pub fn name(&self) -> String {
        ["dsh".to_owned()].iter().chain(&self.words).cloned().collect::<Vec<_>>().join(" ")
    }

    /// The line that describes this flag, split into the flag's forms and their meaning.
    fn option(&self, flag: &str) -> Option<(&str, &str)> {
        let lines = self.text.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let mut options = lines.map(|line| line.split_once("  ").unwrap_or((line, "")));
        options.find(|(forms, _)| mentions(forms, flag))
    }
}

fn mentions(text: &str, flag: &str) -> bool {
    text.split([' ', ',', '=', '[']).any(|word| word == flag)
}

/// Checks that the words after `dsh` name a command and only its flags, and gives that command.
pub fn check(words: &[String]) -> Result<&'static Help, String> {
    let mut command = &*ROOT;
    let mut has_operand = false;
    let mut is_dump = false;
    let mut words = words.iter().take_while(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        if word.starts_with('-') && word != "-" {
            let flag = word.split('=').next().unwrap();
            let own = if command.words.is_empty() { &*CHAT } else { command };
            is_dump |= flag == "--dump-config";
            // The flags of a dump are named only in its description.
            let of_dump =
                ROOT.option("--dump-config").filter(|(_, meaning)| is_dump && mentions(meaning, flag));
            let Some((forms, _)) = own.option(flag).or(ROOT.option(flag)).or(of_dump) else {
                return Err(format!("`{}` has no flag {flag}", command.name()));
            };
            if forms.contains(" <") && flag == word {
                words.next().ok_or(format!("{flag} needs a value"))?;
            } else if forms.contains(" [<") && flag == word {
                words.next_if(|value| !value.starts_with('-'));
            }
        } else if !has_operand && !command.subcommands.is_empty() {
            let is_task = command.words.is_empty() && word.contains(' ');
            let takes_operands = command.text.lines().any(|line| line == "Arguments:");
            match command.subcommands.iter().find(|it| it.words.last() == Some(word)) {
                Some(subcommand) => command = subcommand,
                None if is_task || is_dump || takes_operands => has_operand = true,
                None => return Err(format!("`{}` has no command {word}", command.name())),
            }
        }
    }
    Ok(command)
}
