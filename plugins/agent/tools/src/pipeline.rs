//! The stages of one call: checks, hooks, guards, the tool, the cap, and hooks again.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use dsh_screen::Screen;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Entry, Fault, Host, Next, Point, Result};
use dsh_services::CallContext;
use dsh_services::content::{Block, ToolCall, text_of};
use dsh_services::events::{ToolStart, Wait};
use dsh_services::files::DENIED;
use dsh_services::filter::Occasion;
use dsh_services::tools::{
    After, Before, Call, Guard, Invoke, Output, Partial, Registry, Salvage, ToolKind, Verdict,
};
use dsh_services::{images, log};
use dsh_text::secret_marker;

use crate::cap::Cap;
use crate::live::Unshown;
use crate::waits::CallWaits;
use crate::{Config, Runner, arguments, view};

/// A call that is in the log, and its text so far.
pub(crate) struct RunningCall {
    call: Call,
    /// Of its `tool.call`.
    seq: u64,
    context: CallContext,
    began: Instant,
    waits: Rc<CallWaits>,
    /// How long its hooks and guards had waited by then.
    waited_before_ms: u64,
    text: RefCell<Cap>,
    /// For a command, the lines after that text, which it may yet draw over.
    screen: Option<RefCell<Screen>>,
}

impl RunningCall {
    /// How long the tool has run, without its waits for the user.
    fn duration_ms(&self) -> u64 {
        let waited_ms = self.waits.total_ms().saturating_sub(self.waited_before_ms);
        (self.began.elapsed().as_millis() as u64).saturating_sub(waited_ms)
    }

    async fn add_output(&self, host: &Host, piece: String) {
        let settled = match &self.screen {
            Some(screen) => screen.borrow_mut().push(&piece),
            None => piece,
        };
        collect(host, &self.text, &settled).await;
    }

    async fn end_output(&self, host: &Host) {
        let Some(screen) = &self.screen else { return };
        let rest = screen.borrow_mut().flush();
        collect(host, &self.text, &rest).await;
    }

    /// Adds what a tool says at its end. A command cannot tell whether its screen ends within a line.
    async fn add_ending(&self, host: &Host, ending: &str) {
        let is_status = self.screen.is_some() && ending.trim_start_matches('\n').starts_with('[');
        if is_status {
            self.add_line(host, ending.trim_start_matches('\n')).await;
        } else {
            collect(host, &self.text, ending).await;
        }
    }

    async fn add_line(&self, host: &Host, line: &str) {
        let gap = if self.text.borrow().is_mid_line() { "\n" } else { "" };
        collect(host, &self.text, &format!("{gap}{line}")).await;
    }
}

/// What came of a call.
pub(crate) struct Executed {
    pub output: Output,
    /// How long the tool ran, without the waits.
    pub duration_ms: u64,
    pub waits: Vec<Wait>,
    /// Whether a hook, a guard, or the policy under the tool refused it.
    pub denied: bool,
}

/// Why a call does not run.
enum Refusal {
    BadArguments(String),
    Denied(String),
}

impl Executed {
    fn not_run(reason: impl Into<String>) -> Self {
        Self { output: Output::error(reason), duration_ms: 0, waits: Vec::new(), denied: false }
    }
}

impl Runner {
    /// It fails only if the log does.
    pub(crate) async fn execute(&self, tools: &[Entry<Registry>], requested: &ToolCall) -> Result<Executed> {
        let waits = self.waits.begin(&requested.id);
        let executed = self.run_stages(tools, requested, &waits).await;
        let waits = self.waits.end(&waits);
        Ok(Executed { waits, ..executed? })
    }

    async fn run_stages(
        &self,
        tools: &[Entry<Registry>],
        requested: &ToolCall,
        waits: &Rc<CallWaits>,
    ) -> Result<Executed> {
        let Some(tool) = tools.iter().find(|tool| tool.name == requested.name) else {
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            let names = names.join(", ");
            return Ok(Executed::not_run(format!(
                "There is no tool {:?}. The tools are: {names}.",
                requested.name
            )));
        };
        let call = match self.admit(tool, requested, waits).await {
            Ok(call) => call,
            Err(Refusal::BadArguments(flaw)) => return Ok(Executed::not_run(format!("Not run: {flaw}."))),
            Err(Refusal::Denied(reason)) => {
                return Ok(Executed { denied: true, ..Executed::not_run(format!("Denied: {reason}")) });
            }
        };
        // A guard may have taken long. Once a call is sent it is never sent again, so look now.
        let Ok(Some(tool)) = self.registry.successor(tool).await else {
            return Ok(Executed::not_run("Not run: the tool has been removed."));
        };
        let fill_in = |template| view::of_call(template, &call.arguments, self.config.max_result_bytes);
        let view = tool.meta.view.as_ref().and_then(fill_in);
        let start = ToolStart {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            kind: tool.meta.kind,
            view,
        };
        let seq = log::append(&self.host, &start).await?;
        let running = self.begin(call, seq, tool.meta.kind, waits)?;
        let inside = async {
            let Invoked { output, denied } = invoke(self, &tool, &running, requested).await;
            let duration_ms = running.duration_ms();
            let output = self.with_scaled_images(output).await;
            let output = self.review(&running.call, output, duration_ms).await.unwrap_or_else(Output::error);
            Executed { output, duration_ms, waits: Vec::new(), denied }
        };
        let outcome = running.context.clone().scope(inside).await;
        self.running.borrow_mut().retain(|other| !Rc::ptr_eq(other, &running));
        Ok(outcome)
    }

    fn begin(&self, call: Call, seq: u64, kind: ToolKind, waits: &Rc<CallWaits>) -> Result<Rc<RunningCall>> {
        let context = CallContext { parent: Some(seq), ..CallContext::try_current()? };
        let spill = crate::spill::folder(&self.host).join(CallContext::session()?);
        let Config { max_result_bytes, max_program_bytes, max_spill_bytes, .. } = self.config;
        let limit = if context.program { max_program_bytes } else { max_result_bytes };
        let text = Cap::new(limit, max_spill_bytes, spill.join(format!("{seq}.txt")));
        // A program gets the very characters, which it may want to parse.
        let screen =
            if kind == ToolKind::Command && !context.program { Some(RefCell::default()) } else { None };
        waits.seq.set(Some(seq));
        let running = Rc::new(RunningCall {
            call,
            seq,
            context,
            began: Instant::now(),
            waits: Rc::clone(waits),
            waited_before_ms: waits.total_ms(),
            text: text.into(),
            screen,
        });
        if running.context.turn.is_some() {
            self.running.borrow_mut().push(Rc::clone(&running));
        }
        Ok(running)
    }

    pub(crate) async fn salvage(&self, _: Salvage) -> Result<Vec<Partial>> {
        let session = CallContext::session()?;
        let turn = CallContext::try_current()?.turn;
        let of_session = |running: &mut Rc<RunningCall>| running.context.session.as_ref() == Some(&session);
        let begun: Vec<_> = self.running.borrow_mut().extract_if(.., of_session).collect();
        let cut_short = self.waits.take_cut_short(&session);
        for running in &begun {
            running.end_output(&self.host).await;
        }
        let mut partials = Vec::new();
        for call in cut_short.iter().filter(|call| call.context.turn == turn) {
            let content = match begun.iter().find(|running| Rc::ptr_eq(&running.waits, call)) {
                Some(running) => self.output_so_far(running).await,
                None => Vec::new(),
            };
            let waits = call.list();
            if !content.is_empty() || !waits.is_empty() {
                let seq = call.seq.get().unwrap_or_default();
                let parent = call.context.parent;
                partials.push(Partial { call: seq, parent, id: call.id.clone(), content, waits });
            }
        }
        Ok(partials)
    }

    /// What a policy hook would withhold from a whole result, it withholds from this too.
    async fn output_so_far(&self, running: &RunningCall) -> Vec<Block> {
        if running.text.borrow().is_empty() {
            return Vec::new();
        }
        let text = running.text.borrow().text();
        let output = match text.strip_suffix('\n') {
            Some(whole_lines) => Output::error(whole_lines),
            None => Output::error(format!("{text}…")),
        };
        let reviewed = async {
            let output = self.review(&running.call, output, running.duration_ms()).await;
            self.as_logged(output.unwrap_or_else(Output::error).content)
        };
        running.context.clone().scope(reviewed).await
    }

    /// Gives the call as it may run.
    async fn admit(
        &self,
        tool: &Entry<Registry>,
        requested: &ToolCall,
        waits: &CallWaits,
    ) -> Result<Call, Refusal> {
        let check = |arguments| self.arguments.check(tool, arguments).map_err(Refusal::BadArguments);
        let arguments = check(arguments::parse(&requested.arguments).map_err(Refusal::BadArguments)?)?;
        let mut call = Call {
            id: requested.id.clone(),
            name: requested.name.clone(),
            arguments,
            read_only: tool.meta.read_only,
            confined: tool.meta.confined,
        };
        let denied = Refusal::Denied;
        for hook in self.before.list().await.map_err(|fault| denied(fault.message))? {
            if !self.before.applies(&hook, Occasion { call: Some(&call), failed: false }).await {
                continue;
            }
            let verdict = waits.admitting(self.before.consult(&hook, Before { call: call.clone() })).await;
            match reply_or_default(&hook, hook.required, verdict).map_err(denied)? {
                Verdict { deny: Some(reason), .. } => return Err(denied(reason)),
                Verdict { arguments: Some(arguments), .. } => call.arguments = check(arguments)?,
                _ => {}
            }
        }
        for guard in self.guards.list().await.map_err(|fault| denied(fault.message))? {
            if !self.guards.guards(&guard, &call).await {
                continue;
            }
            let ruling = waits.admitting(self.guards.consult(&guard, Guard { call: call.clone() })).await;
            if let Some(reason) = reply_or_default(&guard, true, ruling).map_err(denied)?.deny {
                return Err(denied(reason));
            }
        }
        Ok(call)
    }

    async fn review(&self, call: &Call, mut output: Output, duration_ms: u64) -> Result<Output, String> {
        let withheld = |reason: String| format!("The tool ran, but its result is withheld: {reason}");
        for hook in self.after.list().await.map_err(|fault| withheld(fault.message))? {
            if !self.after.applies(&hook, Occasion { call: Some(call), failed: output.is_error }).await {
                continue;
            }
            let after = After { call: call.clone(), output: output.clone(), duration_ms };
            let reply = self.after.call(&hook, after).await;
            if let Some(replacement) = reply_or_default(&hook, hook.required, reply).map_err(withheld)? {
                output = self.with_scaled_images(replacement).await;
            }
        }
        Ok(output)
    }

    async fn with_scaled_images(&self, mut output: Output) -> Output {
        let note = images::scale_all(&self.host, &mut output.content).await;
        output.content.extend(note);
        output
    }
}

/// Adds a piece of a call's text. The hooks see only what stays in the result, so secrets are kept out of
/// the spill file here.
async fn collect(host: &Host, text: &RefCell<Cap>, piece: &str) {
    if text.borrow().begins_file_with(piece) {
        // It fails only when the host is stopping.
        let Ok(secrets) = host.call(Secrets {}).await else { return };
        let with_marker = |(index, secret): (usize, &str)| (secret.to_owned(), secret_marker(index));
        text.borrow_mut().markers = secrets.distinctive().into_iter().enumerate().map(with_marker).collect();
    }
    text.borrow_mut().push(piece);
}

struct Invoked {
    output: Output,
    denied: bool,
}

async fn invoke(
    runner: &Runner,
    tool: &Entry<Registry>,
    running: &RunningCall,
    requested: &ToolCall,
) -> Invoked {
    let RunningCall { call, seq, text, context, .. } = running;
    let host = &runner.host;
    let mut unshown = Unshown::default();
    let mut denied = false;
    let mut stream = tool.stream(Invoke { arguments: call.arguments.clone() });
    let mut output = loop {
        let next = tokio::select! {
            biased;
            lines = unshown.next() => {
                // Lines that cannot be shown now are still in the result.
                let _ = runner.show_live(call, *seq, lines).await;
                continue;
            }
            next = stream.next() => next,
        };
        match next {
            Ok(Next::Item(piece)) => {
                if tool.meta.kind == ToolKind::Command {
                    unshown.push(&piece);
                }
                running.add_output(host, piece).await;
            }
            Ok(Next::Done(output)) => break output,
            Err(fault) => {
                denied = fault.code == DENIED;
                running.end_output(host).await;
                let gap = if text.borrow().is_empty() { "" } else { "\n" };
                let what = match &*fault.code {
                    Fault::GONE => "Outcome unknown: the call had begun, and may have had effects, when",
                    _ => "Error:",
                };
                break Output::error(format!("{gap}{what} {fault}"));
            }
        }
    };
    running.end_output(host).await;
    running.add_ending(host, &text_of(&output.content)).await;
    if !context.program
        && let Some(note) = arguments::about_unknown(tool, &call.arguments, &requested.arguments)
    {
        running.add_line(host, &note).await;
    }
    let mut text = text.borrow_mut();
    text.finish();
    // A model sees the note in the gap, and a program would compute on.
    output.is_error |= context.program && text.is_cut();
    output.content.retain(|block| matches!(block, Block::Image { .. }));
    if !text.is_empty() {
        output.content.insert(0, Block::text(text.text()));
    }
    Invoked { output, denied }
}

/// A hook's failure counts as no answer, unless the hook is policy.
fn reply_or_default<P: Point, T: Default>(
    hook: &Entry<P>,
    is_policy: bool,
    reply: Result<T, Fault>,
) -> Result<T, String> {
    reply.or_else(|fault| {
        let failure = format!("the hook `{}` of row `{}` failed: {fault}", hook.name, hook.row);
        if is_policy {
            return Err(failure);
        }
        tracing::warn!("{failure}");
        Ok(T::default())
    })
}
