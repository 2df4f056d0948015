//! What a plugin binary of version 1 sends and expects stays valid. See `tests/data/wire/README.md`.

use std::collections::BTreeMap;
use std::fs;

use dsh_abi::wire;
use dsh_sdk::{Method, Point, Service, control};
use dsh_services::*;
use dsh_tests::repository;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::contracts::CONTRACTS;
use super::{UPDATE, read, samples, updating};

const PINS: &str = "tests/data/wire/version-1.jsonl";

/// Decodes a message as its real type, and encodes it again.
type Codec = fn(&Value) -> serde_json::Result<Value>;

/// It goes by way of text, as frames do. As in the SDK, null may have grown into an object.
fn codec<T: Serialize + DeserializeOwned>(sample: &Value) -> serde_json::Result<Value> {
    let decoded = serde_json::from_str::<T>(&sample.to_string())
        .or_else(|error| if sample.is_null() { serde_json::from_str("{}") } else { Err(error) })?;
    serde_json::to_string(&decoded)?.parse()
}

fn method<M: Method>(owner: &str) -> [(String, Codec); 3] {
    let parts: [(_, Codec); 3] =
        [("request", codec::<M>), ("reply", codec::<M::Reply>), ("item", codec::<M::Item>)];
    parts.map(|(part, codec)| (format!("{owner} {} {part}", M::NAME), codec))
}

/// The real type of each place. The places' names come from the real traits.
fn codecs() -> BTreeMap<String, Codec> {
    let mut all = BTreeMap::<String, Codec>::new();
    macro_rules! services {
        ($($module:ident: $($request:ident)*;)*) => {$($(
            let name = <<$module::$request as Method>::Of as Service>::NAME;
            all.extend(method::<$module::$request>(&format!("service {name}")));
        )*)*};
    }
    macro_rules! points {
        ($($module:ident::$point:ident: $($request:ident)*;)*) => {$(
            let owner = format!("point {}", <$module::$point>::NAME);
            all.insert(format!("{owner} meta"), codec::<<$module::$point as Point>::Meta>);
            $(all.extend(method::<$module::$request>(&owner));)*
        )*};
    }
    macro_rules! events {
        ($($data:ty)*) => {{
            use events::*;
            $(all.insert(format!("event {}", <$data>::TYPE), codec::<$data>);)*
        }};
    }

    services! {
        control: List Watch Caller Secrets Missing Confinement Inspect Mount Unmount Restart Revert Reload Survey Describe Check Wait Trusted Dump
            Schema Propose Preview Written Compare Untrusted Review Trust Invoked Composed Providers;
        approval: Oversees Attended Decide Presets Choose;
        agents: Create Resume Prepare Run Steer Inject Withdraw Cancel Halt WhenIdle WhenCancelled Clear Close Admit
            Act Merge ListLoops ChooseLoop;
        branches: Open Run Exec Diff Adopt Discard;
        files: Read Stat Write Remove Glob Grep ListFolder;
        llm: Generate Resolve List Choose Recall Models;
        log: Append Messages Measure Spent Outline Parts Latest Read Publish Subscribe;
        modes: Current List Choose Adapt;
        processes: Run Lease Spawn Write Resize;
        prompt: Prepare;
        sessions: Open Append Close Read List Delete Search Describe;
        archive: ListAll Stores Locate Discard Migrate Remember Forget Stage SearchAll ForkSession Import;
        sandbox: Current Choose Explain CheckRead CheckWrite CheckWrites ListHidden;
        changes: List Diff Revert;
        worktrees: Create Release;
        tools: List ListFor Run Salvage Waiting Fit Validate;
        engine: Run Answer Check;
        images: Scale;
        storage: Get Set Swap Delete List;
        turn: Turn;
        mcp: Connect List Login Logout;
        plan: Current Choose;
        subagents: Delegate Available;
    }
    points! {
        control::Command: Main Signal;
        control::Services: ;
        control::Exposed: ;
        control::Rows: ;
        files::FileHooks: Changing Changed ChangingMany ChangedMany;
        cleanup::Cleaners: References Clean;
        doctor::Checks: Examine;
        engine::Journals: ReadJournal;
        llm::Adapters: Check Probe Complete Render ListModels;
        llm::BeforeModel: Pending;
        llm::AfterModel: Attempt;
        prompt::Sections: Render;
        slash::Slash: Run Complete;
        input::BeforeInput: Input;
        completion::Completers: Complete;
        jobs::RunningJobs: Stop LatestOutput;
        status::StatusItems: ;
        tools::Registry: Invoke Offered;
        tools::BeforeTool: Before;
        tools::Guards: Guard ConfirmFilter;
        tools::AfterTool: After;
        tools::PreviewTool: Preview;
        user::Users: Ask;
        agents::OpenSessions: ;
        agents::RunningSessions: ;
        agents::HeldSessions: ;
        limits::Meters: CheckBudget Charge WhenOutOfTime;
        http::Routes: Request;
        http::PublicRoutes: PublicRequest;
        http::Panels: Script;
        http::Slots: Source;
        sandbox::Freezes: Frozen;
        sandbox::Enclosures: ;
        turn::Actions: Perform;
        subagents::Providers: Task;
        turn::BeforeTurn: Begin;
        turn::AfterTurn: Ending;
        web::Engines: Search;
    }
    events! {
        SessionStart Titled TurnStart TurnEnd UserMessage Setup Cleared Pruned Summary Rewound
        ModelRequest ModelReply ModelFailure ToolStart ToolResult
        View Side<ModelRequest> Side<ModelReply> Side<ModelFailure>
        plan::Planning plan::Todos plan::Goal subagents::SubagentStart limits::ExternalUsage
        cost::NestedUsage Denial Provenance CopiedMessage turn::LoopChoice branches::BranchEnd
    }
    let types: &[(&str, Codec)] = &[
        ("wire::Start", codec::<wire::Start>),
        ("wire::NewEntry", codec::<wire::NewEntry>),
        ("wire::Record", codec::<wire::Record>),
        ("wire::Cacheable", codec::<wire::Cacheable>),
        ("wire::Fault", codec::<wire::Fault>),
        ("manifest::FileText", codec::<dsh_abi::manifest::FileText>),
        ("needs::Jail", codec::<dsh_abi::needs::Jail>),
        ("context::CallContext", codec::<CallContext>),
    ];
    all.extend(types.iter().map(|(path, codec)| (format!("type {path}"), *codec)));
    all
}

fn constants() -> BTreeMap<String, Value> {
    let each = CONTRACTS.constants.iter();
    each.map(|it| (format!("constant {}::{}", it.owner, it.name), it.value.clone())).collect()
}

/// Whether `new` has all that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        (Value::Object(_), Value::Null) => true,
        _ => new == old,
    }
}

/// How today's contracts break these pins.
fn breaks(pins: &[(String, Value)]) -> Vec<String> {
    let codecs = codecs();
    let constants = constants();
    let broken = |(place, pinned): &(String, Value)| {
        let today = codecs.get(place).map(|codec| codec(pinned)).or(constants.get(place).cloned().map(Ok));
        match today {
            None => Some(format!("{place} is not known")),
            Some(Err(error)) => Some(format!("{place} no longer takes {pinned}: {error}")),
            Some(Ok(today)) if keeps(&today, pinned) => None,
            Some(Ok(today)) => Some(format!("{place} was {pinned}, and is {today}")),
        }
    };
    pins.iter().filter_map(broken).collect()
}

#[test]
fn the_messages_and_names_of_version_1_still_hold_and_each_has_a_pin() {
    let mut pins: Vec<(String, Value)> =
        read(PINS).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let broken = breaks(&pins);
    assert!(broken.is_empty(), "this would break plugin binaries:\n{}", broken.join("\n"));

    let samples = samples::all()
        .into_iter()
        .flat_map(|it| it.full.into_iter().chain(it.least).map(move |sample| (it.place.clone(), sample)));
    for pin in samples.chain(constants()) {
        assert!(updating() || pins.iter().any(|old| old.0 == pin.0), "{} has no pin; run `{UPDATE}`", pin.0);
        if updating() && !pins.contains(&pin) {
            pins.push(pin);
        }
    }
    if updating() {
        let unsound = breaks(&pins).join("\n");
        assert!(unsound.is_empty(), "add what is missing to `codecs` in {}:\n{unsound}", file!());
        pins.sort_by(|one, other| one.0.cmp(&other.0));
        let lines: String = pins.iter().map(|pin| format!("{}\n", json!(pin))).collect();
        fs::write(repository().join(PINS), lines).unwrap();
    }
}

/// So the reference, which is read from the same sources, has the true names and no field too few.
#[test]
fn the_real_types_take_the_samples_that_are_made_from_the_sources() {
    let codecs = codecs();
    for samples::Samples { place, full, least } in samples::all() {
        let codec = codecs.get(&place).unwrap_or_else(|| panic!("add {place} to `codecs` in {}", file!()));
        for sample in full {
            assert_eq!(codec(&sample).map_err(|error| error.to_string()), Ok(sample), "{place}");
        }
        for sample in least {
            assert!(codec(&sample).is_ok_and(|again| keeps(&again, &sample)), "{place}: {sample}");
        }
    }
}

#[test]
fn a_pin_allows_a_new_optional_field_and_nothing_else() {
    let broken = |place: &str, pinned: Value| !breaks(&[(place.to_owned(), pinned)]).is_empty();
    assert!(!broken("service sessions open request", json!({ "session": "s" })));
    assert!(!broken("service sessions open reply", json!(null)));
    assert!(broken("service sessions open request", json!({ "renamed": "s" })));
    assert!(broken("service sessions open request", json!({ "session": 1 })));
    assert!(broken("service sessions removed request", json!({})));
    assert!(broken("service host wait request", json!({})));
    assert!(broken("event turn.end", json!({ "outcome": "renamed" })));
    assert!(broken("event user.message", json!({ "content": [{ "type": "renamed" }] })));
    assert!(broken("constant Fault::GONE", json!("renamed")));
}
