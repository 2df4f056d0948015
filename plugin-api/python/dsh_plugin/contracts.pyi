# Generated from dsh's contracts by `DSH_UPDATE=1 cargo test --workspace --test suite abi::`.

import builtins
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Literal, TypeVar, overload

from typing_extensions import Never, Required, TypeAlias, TypedDict

from . import contracts as _c
from ._calls import Call
from ._points import Listed, Registration

_Request = TypeVar("_Request")
_Reply = TypeVar("_Reply")
_Item = TypeVar("_Item")
_Handler: TypeAlias = Callable[[_Request], _Reply | Awaitable[_Reply] | Iterator[_Item] | AsyncIterator[_Item]]
_HookHandler: TypeAlias = Callable[[_Request], _Reply | None | Awaitable[_Reply | None]]
_Hook: TypeAlias = Callable[[_HookHandler[_Request, _Reply]], _HookHandler[_Request, _Reply]]

class control:
    """The messages of the host's own service, and those that it sends to a command.

    Each request's method is its type's name in lower case."""
    class List(TypedDict, total=False):
        """Asks for the entries of a point, in the point's order."""
        point: Required[str]
        """The point."""
        scope: str | None
        """The scope whose entries to list beside the unscoped ones."""

    class Listed(TypedDict, total=False):
        """An entry of the registry."""
        id: Required[int]
        """What a `CALL` names it by. It is never used again, but for the like entry of a
        required row's next instance."""
        point: Required[str]
        """Its point."""
        name: Required[str]
        """Its name."""
        meta: Required[Any]
        """Its metadata."""
        scope: str | None
        """Its scope."""
        row: Required[str]
        """The row that added it."""
        required: Required[bool]
        """Whether that row is required, which makes it policy: its failure must not be passed over."""

    class Watch(TypedDict, total=False):
        """Streams `null` once at first and again after each change of a point, merging close changes."""
        point: Required[str]
        """The point."""

    class Caller(TypedDict, total=False):
        """Asks who has made a call that the asker is answering. Unlike a context, the `Identity` cannot be forged."""
        call: Required[int]
        """The number with which the call was delivered."""

    class Identity(TypedDict, total=False):
        """Who has made a call."""
        row: str
        """The id of its row."""
        plugin: str
        """The name of its plugin. It is empty for the program around the host."""
        data_of: str | None
        """The row whose data it keeps, if that is not its own."""

    class Secrets(TypedDict, total=False):
        """Asks for the `SecretList`."""

    class SecretList(TypedDict, total=False):
        """The secrets of all rows, for plugins that keep them out of commands and logs."""
        variables: builtins.list[str]
        """The names of variables that hold secrets."""
        values: builtins.list[str]
        """The secrets themselves."""

    class Missing(TypedDict, total=False):
        """Asks for the required rows that should run and never have, and so have left no placeholders. Their
        policy is missing, so whoever consults policy must wait for them, and then refuse."""

    class Trusted(TypedDict, total=False):
        """Asks where the copy of a workspace's file lies that the user has trusted. There is none if the
        workspace is not trusted, or the file was not there then. A later `dsh trust` changes the answer."""
        path: str
        """The file. A relative path is looked up in the workspace, and then in its repository's root. An absolute
        one means that file alone."""

    class Compare(TypedDict, total=False):
        """Asks for the `Difference` between the project config in force and the one that a dsh in another folder
        would have. The folder need not exist."""
        folder: str
        """The other folder."""

    class Difference(TypedDict, total=False):
        """The project files that count on one side of a `Compare` only. With none, the config is the same."""
        here: builtins.list[str]
        """Those that count in this process."""
        there: builtins.list[str]
        """Those that would count in the other folder."""

    class Untrusted(TypedDict, total=False):
        """Asks which project files of a folder, and of its repository's root, wait for the user's trust."""
        folder: str
        """The folder."""

    class UntrustedFolder(TypedDict, total=False):
        """A folder whose project files do not count as they are now."""
        folder: str
        """The folder."""
        files: builtins.list[str]
        """The files, by their paths from it."""
        was_trusted: bool
        """Whether an earlier state of it is trusted, and stays in force."""

    class Review(TypedDict, total=False):
        """Asks what a `Trust` of a folder would put in force, and gives a `TrustOffer`. It runs none of that code.
        So the files that a plugin of the folder asks for are offered only once that plugin is trusted."""
        folder: str
        """The folder."""

    class TrustOffer(TypedDict, total=False):
        """What a user reads before trusting a folder."""
        digest: str
        """Stands for exactly these files with these contents."""
        files: builtins.list[_c.control.OfferedFile]
        """The files. A program's folder is given as its source files."""
        dropped: builtins.list[str]
        """The trusted files that would no longer count, by their paths from the folder."""
        is_trusted: bool
        """Whether all this is trusted already."""

    class OfferedFile(TypedDict, total=False):
        """One file of a `TrustOffer`."""
        name: str
        """Its path from the folder."""
        size: int
        """Its size in bytes."""
        text: str | None
        """Its content, with any secrets in it; none if it is binary or too large."""
        is_trusted: bool
        """Whether it is trusted as it is."""

    class Trust(TypedDict, total=False):
        """Does what `dsh trust` does, so ask for it only when the user has agreed. It fails as `OFFER_CHANGED` if the
        files are not those of the offer. A `Reload` applies it at once."""
        folder: str
        """The folder."""
        digest: str
        """That of the `TrustOffer` which the user has read."""

    class Invoked(TypedDict, total=False):
        """Asks for the `Invocation`."""

    class Invocation(TypedDict, total=False):
        """How to start another dsh with this one's profile, patches, flags and command."""
        base: str
        """The working directory, where the paths in the flags start."""
        args: builtins.list[str]
        """The arguments, without `--cwd` and without the command's own."""

    class Dump(TypedDict, total=False):
        """Asks for every setting in force with its origin, as `dsh --dump-config --json` prints them. A row that goes
        on with its earlier settings has those, and in `rejected` the reason. One that has failed has an `error`."""

    class Schema(TypedDict, total=False):
        """Asks for a JSON Schema of a layer's file, with the keys of every plugin that the user's profile can name."""

    class Propose(TypedDict, total=False):
        """Asks what to write into a layer's file to set or unset one key, and gives a `Proposal`. It changes nothing,
        and works while the profile is broken. The fault says what is wrong with the key or the value."""
        file: str
        """The file, by its absolute path. One that the profile does not read counts as its last layer."""
        text: str
        """The file's present text."""
        key: str
        """The key, as `ROW.KEY`, `host.KEY` or `plugins.ROW.config.KEY`."""
        value: str | None
        """The value, as `--set` takes it; none to unset the key."""

    class Proposal(TypedDict, total=False):
        """The edit that a `Propose` calls for."""
        path: builtins.list[str]
        """The key's place in the file, such as `[\"plugins\", \"loop\", \"config\", \"max_steps\"]`."""
        value: Any | None
        """The value to write there; none to remove the key."""
        inherited: dict[str, Any] | None
        """Set if the key lies in a table of a row, such as `config`, that replaces an earlier layer's with other keys.
        The file must then have that table, even if it is empty. These are the earlier keys to copy into it first."""
        secret: bool
        """Whether the value is or holds a secret. The inherited keys never do."""
        needs_trust: bool
        """Whether the file is a part of the workspace's config, and so counts only after the next `dsh trust`."""

    class Preview(TypedDict, total=False):
        """Checks the user's whole profile as it would be with another text in one file, and gives a key's `Effect`. It
        starts nothing. The fault is the profile's error."""
        file: str
        """The file, as in a `Propose`."""
        text: str
        """The text to read in its place."""
        path: builtins.list[str]
        """The `Proposal`'s path."""

    class Effect(TypedDict, total=False):
        """What a key comes to in a `Preview`."""
        value: Any | None
        """The value in force, with its secrets masked; none if the key is not set."""
        origin: str | None
        """That value's origin."""
        overridden_by: str | None
        """The later layer, variable or flag that keeps the file's own value from counting."""

    class Written(TypedDict, total=False):
        """Asks what a layer's file sets, whether or not that is in force. It gives the file's `host` and `plugins` tables
        with the secrets masked, and each value that fails its check too. It works while the profile is broken."""
        file: str
        """The file, as in a `Propose`."""
        text: str
        """The text to read in its place."""

    class Confinement(TypedDict, total=False):
        """Asks which back end would hold a row with `isolation = \"sandbox\"`. The fault says why none would."""

    class Composed(TypedDict, total=False):
        """Asks for the `Composition`. The reply is cached until it changes."""

    class Composition(TypedDict, total=False):
        """What the process is made of: enough to tell it from another, and to make it again."""
        version: str
        """dsh's version."""
        rows: builtins.list[_c.control.ComposedRow]
        """The rows that run or would start when called, in order."""

    class ComposedRow(TypedDict, total=False):
        """One row of a `Composition`."""
        id: str
        """Its id."""
        plugin: str
        """The name of its plugin."""
        version: str
        """That plugin's version."""
        digest: str | None
        """A digest of the code and the files that it was given, unless all of that comes with dsh."""
        config: dict[str, Any]
        """The keys that are set, with their secrets masked. The others have the plugin's defaults."""

    class Providers(TypedDict, total=False):
        """Asks for each `Provider` of a service: the rows that have it, under a prefix or not, and then the bundled plugins
        that could. The reply is cached until a row changes."""
        service: str
        """The service's name."""

    class Provider(TypedDict, total=False):
        """A plugin that provides a service. Of a row whose plugin cannot be found, only the row is known."""
        plugin: str
        """Its name."""
        version: str
        """Its version."""
        description: str
        """What it says of itself."""
        keys: builtins.list[str]
        """The keys of its config."""
        row: _c.control.ProvidingRow | None
        """Its row, if this is one."""

    class ProvidingRow(TypedDict, total=False):
        """The row of a `Provider`."""
        id: str
        """Its id."""
        service: str
        """The service's name, with the row's prefix."""
        can_run: bool
        """Whether it runs, or would start when called."""
        config: dict[str, Any]
        """The keys that are set, without those that hold secrets."""

    class Inspect(TypedDict, total=False):
        """Asks for an `Inspection`."""

    class Inspection(TypedDict, total=False):
        """The state of the host at one moment."""
        rows: builtins.list[_c.control.RowStatus]
        """The rows, in order."""
        libraries: builtins.list[_c.control.LibraryStatus]
        """The libraries that are mapped."""
        entries: builtins.list[_c.control.Listed]
        """Every entry, of every scope."""
        calls: builtins.list[_c.control.CallStatus]
        """The calls that have not ended."""
        warnings: builtins.list[str]
        """What is amiss in the profile that is in force, such as an untrusted workspace."""
        unapplied: _c.control.Unapplied
        """The changes of files that are not in force."""
        bundled: builtins.list[str]
        """The names of the plugins that come with dsh, mounted or not."""
        calls_made: int
        """How many calls have been made since the boot. A reply from the caller's cache takes none."""
        successor_wait_ms: int
        """How long a call waits for a row that is being replaced: the profile's `host.successor_wait_ms`."""

    class Unapplied(TypedDict, total=False):
        """The changes of files that a running host has seen, and has not applied."""
        rejected: str | None
        """The error for which the profile was refused when it was last read. The earlier one is still in force."""
        held: builtins.list[str]
        """The exposed files that have changed, and wait for a `Reload`."""

    class RowStatus(TypedDict, total=False):
        """One row."""
        id: str
        """Its id."""
        state: _c.control.State
        """Where it is in its life."""
        reason: str | None
        """Why it is pending or failed, or why its command has no plugin."""
        required: bool
        """Whether it is required."""
        isolated: bool
        """Whether it runs in a child process."""
        grants: _c.needs.Needs | None
        """If it is sandboxed, all that it gets: its manifest's grants and the row's own."""
        command: str | None
        """The command that it belongs to, unless it is disabled. It is stopped while another one runs."""
        origin: str
        """Where its `use` was set, such as `file:line`."""
        bundled: bool
        """Whether its plugin comes with dsh."""
        library: str
        """The library that its plugin comes from, not the private copy."""
        manifest: _c.manifest.Manifest
        """Its plugin."""

    State: TypeAlias = Literal["pending", "starting", "active", "stopping", "failed", "stopped", "idle", "unknown"]
    """Where a row is in its life."""

    class LibraryStatus(TypedDict, total=False):
        """One mapped library."""
        path: str
        """The file that is mapped."""
        pinned: str | None
        """Why it will never be closed."""
        inert: bool
        """Whether no row uses it any more."""

    class CallStatus(TypedDict, total=False):
        """One call that has not ended."""
        caller: str
        """The row that made it."""
        callee: str | None
        """The row that has it, or none while it waits for a successor."""
        method: str
        """The method."""

    class Mount(TypedDict, total=False):
        """Adds a row, or changes the one with this id. The reply is a `Ticket`.

        Like an `Unmount`, it lasts until a `Revert`, the user's edit of that row or the process's end,
        whatever becomes of the plugin that asked."""
        id: Required[str]
        """The row's id."""

    class Unmount(TypedDict, total=False):
        """Stops a row and everything that injects it. The reply is a `Ticket`."""
        id: Required[str]
        """The row's id."""

    class Restart(TypedDict, total=False):
        """Stops a row and starts it again; a failed or stopped one too. The reply is a `Ticket`."""
        id: Required[str]
        """The row's id."""

    class Revert(TypedDict, total=False):
        """Drops all that plugins have asked of a row, which is then as the profile's files have it now, or
        gone. The reply is a `Ticket`."""
        id: Required[str]
        """The row's id."""

    class Reload(TypedDict, total=False):
        """Reads the profile's files and the libraries again, and applies what has changed. The reply is a
        `Ticket`.

        It also applies what is not applied on sight, so ask for it only when the user does."""

    class Survey(TypedDict, total=False):
        """For a standalone command: reads the whole profile and starts its rows after all, those that are
        not bundled in child processes. The reply is a `Ticket`, which fails with the profile's error."""
        config: str | None
        """A text to read in the place of the user's `config.toml`, to try an edit before it is made.
        It counts even with `--safe`."""
        libraries: builtins.list[str]
        """Libraries in which names are looked up before the user's `plugins` folder."""

    class Describe(TypedDict, total=False):
        """Asks for a library's `Manifest`s, which a child process reads, or for that of a program's folder. The
        fault is one line that names the file."""
        path: str
        """The library, or the folder with a `plugin.toml`."""
        sandboxed: bool
        """Whether a library is loaded only inside a sandbox that grants nothing, since loading runs its code."""

    class Check(TypedDict, total=False):
        """Has a child process start and stop each plugin of a library, and gives a `CheckReport`. It
        fails as `Describe` does."""
        path: str
        """The library, or the folder with a `plugin.toml`."""
        settings: builtins.list[str]
        """Config keys for the plugins that take them, each as `KEY=VALUE`."""
        sandboxed: bool
        """Whether it may run only inside a sandbox. A program does so anyway, where a back end works."""

    class CheckReport(TypedDict, total=False):
        """What a `Check` found."""
        manifests: builtins.list[_c.manifest.Manifest]
        """The library's plugins."""
        findings: builtins.list[_c.control.Finding]
        """Each thing that was checked, in order."""
        fit_to_unmap: bool | None
        """Whether the library could be declared unmappable; none if that could not be told."""
        entries: builtins.list[_c.control.Listed]
        """The entries that the plugins added. The `row` of each is its plugin's name."""

    class Finding(TypedDict, total=False):
        """One line of a `CheckReport`."""
        subject: str
        """What was checked, such as `ABI` or `threads`."""
        grade: _c.control.Grade
        """How it went."""
        detail: str
        """What was seen."""

    Grade: TypeAlias = Literal["pass", "fail", "note"]
    """How one check went."""

    class Ticket(TypedDict, total=False):
        """Stands for a change that has been queued."""
        ticket: Required[int]
        """Its number."""

    class Wait(TypedDict, total=False):
        """Waits until a ticket's change has been made, and no row is starting or stopping. It fails if the
        change was refused or its row failed. So a plugin's own start must not wait for it."""
        ticket: Required[int]
        """The ticket's number."""

    class Main(TypedDict, total=False):
        """Runs the command, once boot has settled. The reply is the exit code."""
        args: builtins.list[str]
        """The arguments that are neither the host's flags, nor bound flags, nor the command's name."""

    class Signal(TypedDict, total=False):
        """Tells the command of a signal. If this call fails, or is not answered within a second, the host
        shuts down."""
        name: str
        """`INT`, `TERM` or `HUP`."""

class manifest:
    """What a plugin says about itself before it runs."""
    class FileText(TypedDict, total=False):
        """What a plugin gets for a config string of the format `FORMAT_FILE_TEXT`."""
        path: str
        """The file that the config names."""
        text: str
        """Its text."""

    class Manifest(TypedDict, total=False):
        """One plugin of a library."""
        name: str
        """The name that a row's `use` gives."""
        version: str
        """The plugin's own version."""
        description: str
        """One line, shown in `dsh --help` when the plugin is a command."""
        dsh: str | None
        """The versions of dsh that it works with, as Cargo writes a requirement, such as `>=0.1, <0.3`."""
        command: bool
        """True if it is a command, and so belongs in a row with `command`. A command need not say so."""
        provides: builtins.list[str]
        """The services that it adds before `READY`."""
        injects: builtins.list[str]
        """Services that it needs, and stops with."""
        follows: builtins.list[str]
        """Services that it needs in order to start, and outlives."""
        uses: builtins.list[str]
        """Services that it calls, and neither waits for nor stops with. They may be ones that need it in turn."""
        config: Any
        """A JSON Schema of its config table, with defaults. Null means that it takes none."""
        bindings: builtins.list[_c.manifest.Binding]
        """The variables and flags that feed config keys."""
        trusts: builtins.list[str]
        """Files of the workspace that it reads by their names, and that `dsh trust` therefore keeps a copy of."""
        needs: _c.needs.Needs
        """What it needs beyond the services above. A sandboxed row is held to that."""
        discloses: _c.manifest.Disclosures
        """What it does beyond answering calls."""
        unmappable: bool
        """True if it leaves no thread or signal handler behind, so that its library can be closed."""
        entries: builtins.list[_c.wire.NewEntry] | None
        """The entries that it adds when its config is the default one. A plugin that gives them does nothing
        until one is called, so the host may list them and leave it dormant until then."""

    Binding = TypedDict("Binding", {"key": str, "variable": str | None, "flag": str | None, "class": _c.manifest.Class}, total=False)
    """A variable or a flag, or both, that set one config key."""

    Class: TypeAlias = Literal["plain", "secret", "sensitive"]
    """How far a bound variable is trusted."""

    class Disclosures(TypedDict, total=False):
        """What a plugin tells users that it does. The host shows this and does not enforce it."""
        contacts: builtins.list[str]
        """Hosts that it contacts."""
        writes: builtins.list[str]
        """Places that it writes to."""
        starts: builtins.list[str]
        """Programs that it starts."""

class needs:
    """What a plugin needs beyond itself. A row with `isolation = \"sandbox\"` gets that, and nothing else."""
    class Needs(TypedDict, total=False):
        """The paths, network, variables, services and points that a plugin uses."""
        read: builtins.list[str]
        """The files and folders that it reads. Each is absolute, or begins with `~` or `$WORKSPACE`."""
        write: builtins.list[str]
        """Those that it also changes."""
        network: bool
        """Whether it connects to any address, on this machine too."""
        variables: builtins.list[str]
        """The environment variables that it reads."""
        services: builtins.list[str]
        """What it calls: a service, the entries of a point, or one method of either, as in `host.mount`."""
        points: builtins.list[str]
        """The points that it adds entries to."""

    class Jail(TypedDict, total=False):
        """What the host asks of the helper that confines a process. It runs `dsh --run-helper LIBRARY dsh_jail COMMAND…`
        with this as JSON in a variable. Without a command, the helper prints the name of its back end."""
        backend: str
        """The value of `host.confinement`."""
        read: builtins.list[str]
        """What the process can read beside the system's programs and libraries."""
        write: builtins.list[str]
        """What it can also change."""
        network: bool
        """Whether it can use the network."""
        cwd: str
        """Where it starts."""
        variables: dict[str, str]
        """All of its variables."""
        keeps_descriptor: bool
        """Whether the command's last argument is the number of a descriptor that it inherits."""

class wire:
    """The payloads of the frames that the host itself writes or reads."""
    class Start(TypedDict, total=False):
        """The payload of `START`."""
        plugin: str
        """Which of the library's plugins to run."""
        row: str
        """The id of the row."""
        config: Any
        """The row's config, checked against the schema and with its defaults filled in."""
        data: str
        """A folder for what this row keeps between runs. It may not exist yet, unless the row is sandboxed."""
        environment: _c.wire.Environment
        """The process-wide state, which plugins read here and never change."""

    class Environment(TypedDict, total=False):
        """The folders and variables that dsh was started with."""
        cwd: str
        """The workspace, which need not be the process's working directory."""
        program: str
        """The `dsh` executable."""
        folders: _c.wire.Folders
        """The user's dsh folders."""
        variables: dict[str, str]
        """The variables of the process. Child programs get these."""
        file_variables: dict[str, str]
        """What `.env` files add to them. These are for dsh alone."""
        untrusted_variables: builtins.list[str]
        """The names whose values come from a workspace that the user has not trusted."""
        ignored_secrets: builtins.list[str]
        """The secret variables that are unset, because only such a workspace's `.env` has them."""
        started_at: int
        """When this run of dsh began, in milliseconds since 1970. It is the same after a row's restart."""

    class Folders(TypedDict, total=False):
        """Where the user's dsh files live. The folders may not exist yet."""
        config: str
        """What the user writes."""
        data: str
        """What dsh and its plugins keep."""
        cache: str
        """What can be made again."""

    class NewEntry(TypedDict, total=False):
        """The payload of `ADD`."""
        point: Required[str]
        """The list to join."""
        name: Required[str]
        """Its name there."""
        meta: Any
        """Whatever the point's contract asks for."""
        priority: int
        """Higher comes first. Equals are in row order, then in the order that they were added."""
        scope: str | None
        """If set, only a listing with this scope has the entry."""

    class Cacheable(TypedDict, total=False):
        """The context of a `DONE` whose reply the caller may cache."""
        cache: Required[_c.wire.Dependencies]
        """What the reply depends on."""

    class Dependencies(TypedDict, total=False):
        """All that a reply depends on, beside its request. The host invalidates the reply when one of these
        changes, when the entry is removed, and when the callee stops."""
        vary: builtins.list[str]
        """Keys of the call's context. The reply holds for calls that have the same values there."""
        calls: builtins.list[int]
        """The callee's own calls whose cached replies it has used. The caller does not get these."""
        topics: builtins.list[int]
        """Numbers that the callee has given to parts of its own state. The caller does not get these."""

    class Record(TypedDict, total=False):
        """The payload of `LOG`."""
        level: str
        """`error` and `warn`, which users see, or `info`, `debug` and `trace`."""
        message: str
        """The text."""

    class Fault(TypedDict, total=False):
        """Why a call or an instance failed."""
        code: str
        """One of the constants below, or a code of the callee's contract."""
        message: str
        """The same for people."""

class agents:
    """`agents`: the handles that front ends use. They follow this service and read the log."""
    class OpenSession(TypedDict, total=False):
        """What is known of an open session without reading its log."""
        cwd: str
        """Its folder."""
        parent: _c.events.Parent | None
        """The activity that opened it, for a subagent."""

    class Create(TypedDict, total=False):
        """Opens a new session."""
        cwd: str | None
        """Its folder; by default, the workspace."""
        parent: _c.events.Parent | None
        """The activity that opens it, for a subagent."""
        history: bool
        """Whether it begins with a copy of its parent's conversation. Paths in the parent's folder become its own."""
        branch: str | None
        """For a branch, its description."""

    class Resume(TypedDict, total=False):
        """Opens a stored session, and ends its last turn if a crash left that open. A session that is open
        already is left as it is."""
        session: str
        """The session's id."""

    class Opened(TypedDict, total=False):
        """An open session."""
        session: str
        """Its id."""
        cwd: str
        """Its folder."""
        events: int
        """How many events it has: subscribe from here to get only new ones."""

    class Prepare(TypedDict, total=False):
        """For front ends: shows a message to the input hooks, and logs nothing. It fails as
        `REFUSED` if one refuses it."""
        session: str
        """The session's id."""
        message: _c.events.UserMessage
        """The message."""
        origin: _c.input.Origin
        """Where its text came from."""
        piped: str
        """Piped text, which is to follow that text after an empty line."""
        delivery: _c.input.Delivery
        """How it is to be sent."""

    class Prepared(TypedDict, total=False):
        """What the hooks have made of a message."""
        message: _c.events.UserMessage | None
        """The message to send, as `prepared`. None if a hook has consumed it."""
        notice: str
        """What that hook has to say to the user."""

    class Run(TypedDict, total=False):
        """Runs a turn after those that are already queued, and then its sequels. The
        reply is the last one's. Cancelling the call cancels them."""
        session: str
        """The session's id."""
        message: _c.events.UserMessage
        """What starts the turn. A `prepared` one without content is not logged, so the model goes on
        from the conversation as it stands."""
        prepared: bool
        """Whether the message is one that `Prepare` gave, so that no hook sees it again."""

    class Steer(TypedDict, total=False):
        """Gives the model a message at its next step, and starts a turn if none takes it."""
        session: str
        """The session's id."""
        message: _c.events.UserMessage
        """The message."""
        prepared: bool
        """Whether the message is one that `Prepare` gave, so that no hook sees it again."""

    class Inject(TypedDict, total=False):
        """Gives the model a message at its next step, whenever that is. It starts and prolongs no turn."""
        session: str
        """The session's id."""
        message: _c.events.UserMessage
        """The message."""
        prepared: bool
        """Whether the message is one that `Prepare` gave, so that no hook sees it again."""

    class Withdraw(TypedDict, total=False):
        """Takes back a `Steer`ed or `Inject`ed message. Gives false if it is no longer waiting for a step."""
        session: str
        """The session's id."""
        message: _c.events.UserMessage
        """The message, as it was given."""

    class Halt(TypedDict, total=False):
        """Ends a turn at once, with the outcome `limit`. Its calls get their results as after a cancel, and
        queued turns still run. It does not wait, so a hook of that very turn may call it."""
        session: str
        """The session's id."""
        turn: int
        """The turn's number. If that turn is over, nothing happens."""
        reason: str
        """Which limit it has reached."""

    class Cancel(TypedDict, total=False):
        """Cancels the running turn and the queued ones, and waits until the log shows it."""
        session: str
        """The session's id."""

    class WhenIdle(TypedDict, total=False):
        """Waits until no turn is running or queued."""
        session: str
        """The session's id."""

    class WhenCancelled(TypedDict, total=False):
        """Waits until the session is next cancelled, cleared or closed, so that work on its behalf can end."""
        session: str
        """The session's id."""

    class Clear(TypedDict, total=False):
        """Cancels, then makes the model forget the conversation. The log keeps it."""
        session: str
        """The session's id."""

    class Close(TypedDict, total=False):
        """Cancels, then closes the session. It stays in the store."""
        session: str
        """The session's id."""

    class Admit(TypedDict, total=False):
        """For loops, between steps: moves the running turn's waiting messages into the log."""

    class Admitted(TypedDict, total=False):
        """What `Admit` moved."""
        steered: bool
        """Whether a steering message was among them, which the model should answer in this turn."""

    class Act(TypedDict, total=False):
        """Runs a turn that an action drives in the place of the loop, after those that are already
        queued. So a plugin's change of the session and its files is one step for `/rewind`. The turn has no message and
        no sequel."""
        session: str
        """The session's id."""
        action: str
        """The name of the action."""

    class Merge(TypedDict, total=False):
        """Copies the messages that a nested session has had since it was created into the running turn
        of its parent, which is the call's. Paths in its folder become the parent's."""
        session: str
        """The nested session. It must be open, and not in a turn."""

    class ListLoops(TypedDict, total=False):
        """Asks which loops the call's session can have."""

    class Loops(TypedDict, total=False):
        """The loops that can be chosen."""
        current: str
        """The name of the one that the session's next turn gets."""
        loops: builtins.list[_c.agents.LoopInfo]
        """All of them, that of the profile first."""

    class LoopInfo(TypedDict, total=False):
        """A loop that can be chosen."""
        name: str
        """Its name."""
        description: str
        """What its plugin says of itself."""

    class ChooseLoop(TypedDict, total=False):
        """Chooses the loop of the call's session, from its next turn on. It fails if that loop cannot start."""
        name: str
        """The loop's name."""

class approval:
    """`approval`: whether an action may go ahead. Without an answer from this service, nothing goes past
    the sandbox."""
    class Oversees(TypedDict, total=False):
        """Asks whether changes within the sandbox need a `Decide` too."""

    class Attended(TypedDict, total=False):
        """Asks whether anything that goes past the sandbox could be approved for the call's session now: a user or
        a reviewing model is there, and the policy does not refuse everything."""

    class Decide(TypedDict, total=False):
        """Asks whether an action may go ahead, which can take as long as a person does. A fault is a no."""
        action: str
        """What would be done, as a verb: `run`, `write`, `remove`, `call`, `mount`, `install`, or one of the
        caller's own. `grant` lets the session use a folder or a socket from then on. `type` gives a running
        program the input that is in the details of the kind `command`."""
        subject: str
        """To what: a whole command, a real path, a tool's name. A saved rule is for exactly this."""
        folder: str | None
        """The folder that a command would run in."""
        details: builtins.list[_c.user.Detail]
        """All that whoever decides must see, such as the command or the diff."""
        beyond: bool
        """Whether the sandbox would not confine it."""
        reason: str | None
        """Why the model wants it, in the model's words."""
        sensitive: bool
        """Whether only a person may allow it, and only once: no rule and no model."""

    class Decision(TypedDict, total=False):
        """The answer. The default is no."""
        allowed: bool
        """Whether it may go ahead."""
        message: str
        """If not, what the model is told."""

    class Presets(TypedDict, total=False):
        """Asks for the named choices of what a session may do."""

    class Preset(TypedDict, total=False):
        """A sandbox level and an approval policy, under one name."""
        name: str
        """Its name."""
        description: str
        """What it allows."""
        current: bool
        """Whether it is in force for the call's session, or for a new one. None need be."""

    class Choose(TypedDict, total=False):
        """Puts a preset in force for the call's session. Call it only when the user has said so."""
        name: str
        """The preset's name."""

class archive:
    """`archive`: all stored sessions, in the present store and in those that were used before. `agents` provides it.

    Front ends use this module's functions to list, find, read, search, fork, import and delete sessions. Where no
    row provides the service, they keep to the present store, and cannot search, fork or import."""
    class ListAll(TypedDict, total=False):
        """Lists the sessions of all stores, each once, the one most recently written first. An earlier store that
        cannot be opened is named in a warning."""

    class Stores(TypedDict, total=False):
        """Asks for the present store and then the earlier ones, which it opens."""

    class Store(TypedDict, total=False):
        """A store. The default value stands for the present one."""
        id: str
        """What `Forget` knows it by."""
        name: str
        """Its plugin and its place, for people."""
        service: str
        """The name under which it answers as `Sessions` does."""
        earlier: bool
        """Whether new sessions go elsewhere now."""
        shared: bool
        """Whether other people may read it."""
        problem: str | None
        """Why it cannot be opened, and what to do about that."""

    class Locate(TypedDict, total=False):
        """Asks which store has the most of a session. It moves nothing."""
        session: str
        """The session's id."""

    class Discard(TypedDict, total=False):
        """Deletes a closed session from every store, with its subagents and what plugins have kept
        for them. What a fork still needs stays. The reply has the ids of all deleted sessions."""
        sessions: builtins.list[str]
        """The sessions' ids. If one is absent or in use, nothing is deleted."""

    class Migrate(TypedDict, total=False):
        """Moves the sessions of the earlier stores into the present one. Call it only if the user has asked for that."""
        all: bool
        """Whether to take from a shared store even the sessions whose folders are not on this machine."""

    class Migrated(TypedDict, total=False):
        """What became of one session in a `Migrate`."""
        session: str
        """Its id."""
        problem: str | None
        """Why it stays where it was."""

    class Remember(TypedDict, total=False):
        """Takes note of the present store if it has sessions, so that they are found after a swap. Storing a
        session does this too."""

    class Forget(TypedDict, total=False):
        """Stops looking in an earlier store. Its sessions are left as they are."""
        store: str
        """The store's id."""

    class Stage(TypedDict, total=False):
        """Hides a session while it is being copied in. If the process ends first, a later one deletes it."""
        session: str
        """The session's id."""
        service: str
        """The service of its store."""
        done: bool
        """Whether the writing has ended."""

    class SearchAll(TypedDict, total=False):
        """Searches every store that can be opened. The hits are in the order of a `ListAll`."""
        search: _c.sessions.Search
        """What to look for."""

    class ForkSession(TypedDict, total=False):
        """Copies a session into a new one that is nested in none. Events after the cut whose type ends in `.choice`
        come along: they are settings, such as the permissions."""
        session: str
        """The original's id."""
        turn: int | None
        """The last turn to copy; by default, all that can be read is copied."""
        cwd: str | None
        """Where the session's folder is now, if it has been moved."""

    class Fork(TypedDict, total=False):
        """A new session that `ForkSession` made."""
        session: str
        """Its id."""
        turns: int
        """How many turns it has."""
        events: int
        """How many events it has."""
        salvaged: bool
        """Whether it ends early, where the original is damaged."""

    class Import(TypedDict, total=False):
        """Stores a whole session under the id in its first event, or nothing of it. It overwrites none. The reply is the id."""
        events: builtins.list[_c.sessions.RawEvent]
        """The session's events."""

class branches:
    """`branches`: trying something on a copy of a session, and keeping it only if it is good.

    A branch is a nested session. It has the conversation so far and a private copy of the workspace, and spends
    from its parent's budget. Each call is made in the parent's context."""
    class Open(TypedDict, total=False):
        """Opens a branch. One that is opened in a turn is discarded at that turn's end, and any other when its parent closes."""
        description: str
        """A few words for the user, such as `attempt 2`."""
        loop: str | None
        """The name of its loop; by default, the parent's. A loop that opens branches must
        name another one than itself."""

    class Branch(TypedDict, total=False):
        """An open branch."""
        session: str
        """The id of its session, by which the other requests name it."""
        cwd: str
        """Its copy of the parent's folder."""

    class Run(TypedDict, total=False):
        """Runs a turn in a branch. Cancelling the call cancels it."""
        branch: str
        """The branch's session."""
        message: _c.events.UserMessage | None
        """What starts the turn. Without it, the model goes on from the conversation as it stands."""

    class Exec(TypedDict, total=False):
        """Runs a shell command in a branch's folder, in its sandbox. The model is not told of it."""
        branch: str
        """The branch's session."""
        command: str
        """The command."""
        timeout_seconds: int | None
        """How long it may take; by default, 10 minutes."""

    class Executed(TypedDict, total=False):
        """How an `Exec` ended."""
        code: int | None
        """Its exit code; none if a signal or the time-out ended it."""
        output: str
        """The end of what it printed, on stdout and stderr, with secrets hidden as in a tool's result."""

    class Diff(TypedDict, total=False):
        """Asks what has become of a branch's files since it was opened."""
        branch: str
        """The branch's session."""

    class Difference(TypedDict, total=False):
        """What an `Adopt` would bring."""
        files: builtins.list[_c.changes.ChangedFile]
        """The files, by their paths from the branch's folder."""
        text: str
        """A unified diff, or the start of a long one, with secrets hidden as in a tool's result."""

    class Adopt(TypedDict, total=False):
        """Brings a branch's files and messages to the parent, all or none, and ends the branch. Between the parent's turns
        it is a turn of its own. So `/rewind` undoes it."""
        branch: str
        """The branch's session. It must not be in a turn."""
        reason: str
        """Why it is the one, for the user."""
        keep_both: bool
        """Whether it goes on despite a conflict. The parent's version of such a path stays, and the branch's
        is put in a new folder of the workspace."""

    class Adopted(TypedDict, total=False):
        """What an `Adopt` has brought."""
        files: builtins.list[str]
        """The files that have changed, by their paths from the parent's folder."""
        result: _c.turn.TurnResult
        """How the branch's last turn ended."""
        conflicts: str | None
        """If both were kept of any path, a sentence for the user that says which, and where."""

    class Discard(TypedDict, total=False):
        """Cancels a branch and removes its files. Its log stays."""
        branch: str
        """The branch's session."""
        reason: str
        """Why, for the user."""

    class BranchEnd(TypedDict, total=False):
        """`branch.end`, in the parent's log. The branch began there with a `SubagentStart`."""
        session: str
        """The branch's session."""
        description: str
        """The description that it was opened with."""
        adopted: bool
        """Whether it was adopted, and not discarded."""
        reason: str
        """Why."""
        files: int
        """How many files it has brought."""

class changes:
    """`changes`: what has become of the files in a turn or in a whole session, whoever changed them."""
    class List(TypedDict, total=False):
        """Asks for the changed files. A running turn counts as far as it has come."""
        turn: int | None
        """The turn's number; by default, the whole session, less what has been rewound or reverted."""

    class Listing(TypedDict, total=False):
        """The changed files."""
        files: builtins.list[_c.changes.ChangedFile]
        """The files, by path."""
        incomplete: str | None
        """Why the changes of commands and subagents are missing, if they are."""

    class ChangedFile(TypedDict, total=False):
        """A file that has changed."""
        path: str
        """Its path, from the session's folder if it lies in it."""
        kind: _c.changes.ChangeKind
        """What has become of it."""
        added: int
        """How many lines its diff adds."""
        removed: int
        """How many lines its diff removes."""
        note: str | None
        """Why its diff has no lines, such as that it is binary."""

    ChangeKind: TypeAlias = Literal["added", "deleted", "modified"]
    """What has become of a file."""

    class Diff(TypedDict, total=False):
        """Asks for one file's diff."""
        turn: int | None
        """As in `List`."""
        path: str
        """The file, as it is listed."""

    class FileDiff(TypedDict, total=False):
        """One file's change."""
        file: _c.changes.ChangedFile
        """The file."""
        text: str
        """A unified diff with git's headers. Bytes that are not UTF-8 become U+FFFD."""

    class Revert(TypedDict, total=False):
        """Takes one file back to just before a turn, and tells the model. It fails while a turn is running.
        Call it only when the user has said so."""
        turn: int | None
        """The turn's number; by default, the first."""
        path: str
        """The file, as it is listed."""
        force: bool
        """Whether to overwrite somebody else's change, and not fail as `CONFLICT`."""

class cleanup:
    """`session.cleanup`: for plugins that keep files or other things for sessions, outside their logs.

    When a session is deleted, each entry says which of its things the session's
    events refer to, and which those of the remaining sessions do. It then removes what nobody needs."""
    class Cleaner(TypedDict, total=False):
        """Which events refer to a plugin's things."""
        marker: str | None
        """A text that the JSON of every such event contains, such as its type. Without one, the entry gets
        no `References` call, which suits things that belong to one session alone."""

    class References(TypedDict, total=False):
        """Asks for the names of the things that these events refer to. The plugin chooses the names."""
        events: builtins.list[_c.events.Event]
        """Events that have the marker, from any number of sessions. An imported log may say anything."""

    class Clean(TypedDict, total=False):
        """Has the plugin remove things, just before the logs go. A fault keeps the logs, so that the user can try again."""
        sessions: builtins.list[str]
        """The sessions that are being deleted."""
        unused: builtins.list[str]
        """The things that they refer to, and no other session does."""
        needed: builtins.list[str]
        """The things that they refer to, and that another session, such as a fork, still needs."""
        read_at: int
        """When the logs began to be read, in milliseconds since 1970. A running session may need what it has
        used since."""

class completion:
    """`input.complete`: what a front end offers while the user types."""
    class Completer(TypedDict, total=False):
        """When an entry is asked."""
        triggers: str
        """Punctuation characters, such as `@`. It is asked while the word before the cursor begins with one."""
        at_start: bool
        """Whether the trigger must begin the input instead, as a command's slash does."""

    class Complete(TypedDict, total=False):
        """Asks what may stand before the cursor."""
        text: str
        """The input up to the cursor."""
        word: str
        """Its end, from the trigger on."""

    class Completions(TypedDict, total=False):
        """The choices that fit. Front ends show them in this order, and filter none out."""
        replaces: str | None
        """The end of the text that a choice replaces; by default, the word with its trigger."""
        choices: builtins.list[_c.completion.Completion]
        """The choices. The first 200 count."""

    class Completion(TypedDict, total=False):
        """One choice."""
        value: str
        """What goes into the input."""
        usage: str
        """What may follow it, such as `[NAME]`."""
        description: str
        """What it means."""
        partial: bool
        """Whether the word goes on, as after a folder's name. Otherwise a space follows it."""

class content:
    """What users, models and tools say to each other, in no provider's dialect."""
    class TextBlock(TypedDict, total=False):
        """Text."""
        type: Required[Literal["text"]]
        text: Required[str]
        """The text."""

    class ReasoningBlock(TypedDict, total=False):
        """A model's thinking."""
        type: Required[Literal["reasoning"]]
        text: Required[str]
        """The text, which may be empty."""
        opaque: Any | None
        """What the provider wants back with it, such as a signature. Only its adapter reads this."""

    class ImageBlock(TypedDict, total=False):
        """A picture."""
        type: Required[Literal["image"]]
        media_type: Required[str]
        """Such as `image/png`."""
        data: Required[str]
        """The file, in Base64."""

    class ToolCallBlock(TypedDict, total=False):
        """A model's call of a tool."""
        type: Required[Literal["tool_call"]]
        id: str
        """In the log, not empty and unique within its reply. In a `Message`, unique in the session."""
        name: str
        """The tool."""
        arguments: str
        """In the log, the model's text, even if that is cut or empty. In a `Message`, a JSON object."""

    class UnknownBlock(TypedDict, total=False):
        """A kind from a later version. Skip it."""
        type: Required[Literal["unknown"]]

    Block: TypeAlias = _c.content.TextBlock | _c.content.ReasoningBlock | _c.content.ImageBlock | _c.content.ToolCallBlock | _c.content.UnknownBlock
    """One part of a message."""

    class ToolCall(TypedDict, total=False):
        """A call as the model made it."""
        id: str
        """In the log, not empty and unique within its reply. In a `Message`, unique in the session."""
        name: str
        """The tool."""
        arguments: str
        """In the log, the model's text, even if that is cut or empty. In a `Message`, a JSON object."""

    class ToolSpec(TypedDict, total=False):
        """A tool as the model is told of it."""
        name: str
        """Its name."""
        description: str
        """What it does."""
        parameters: Any
        """A JSON Schema of its arguments."""
        returns: Any | None
        """For a program only: a JSON Schema of its result's `data`."""

    class UserMessage(TypedDict, total=False):
        """From the user, or from a plugin in the user's place."""
        role: Required[Literal["user"]]
        content: Required[builtins.list[_c.content.Block]]
        """Text and images."""

    class AssistantMessage(TypedDict, total=False):
        """From a model."""
        role: Required[Literal["assistant"]]
        content: Required[builtins.list[_c.content.Block]]
        """Reasoning, text and tool calls."""
        adapter: Required[str]
        """The adapter that produced it."""
        model: Required[str]
        """The model that produced it."""

    class ToolMessage(TypedDict, total=False):
        """The result of a call."""
        role: Required[Literal["tool"]]
        id: Required[str]
        """The call's id."""
        name: Required[str]
        """The tool's name."""
        content: Required[builtins.list[_c.content.Block]]
        """Text and images. It may be empty."""
        is_error: Required[bool]
        """Whether the call failed."""

    class UnknownMessage(TypedDict, total=False):
        """A role from a later version. Skip it."""
        role: Required[Literal["unknown"]]

    Message: TypeAlias = _c.content.UserMessage | _c.content.AssistantMessage | _c.content.ToolMessage | _c.content.UnknownMessage
    """One message of a request, derived from the log.

    Each assistant message is followed at once by one result for each of its calls, in their order."""

    class Usage(TypedDict, total=False):
        """The tokens of one request, as the provider counted them."""
        input: int
        """All input, cached or not."""
        cache_read: int
        """The part of the input that was read from the provider's cache."""
        cache_write: int
        """The part of the input that was written to it."""
        output: int
        """All output, reasoning included."""
        reasoning: int
        """The part of the output that was reasoning."""

class context:
    """What the agent's contracts keep in a call's context."""
    class CallContext(TypedDict, total=False):
        """On whose behalf a call is made. `agents` sets it for a turn, and nested calls inherit it.

        A turn takes nothing from the context of whoever started it, so it runs alike when it is queued,
        steered or resumed. A nested session's one tie to its opener is the `Parent`
        in its first event: policy that must pass to it, such as permissions, follows that."""
        session: str | None
        """The session, which is also the scope to list entries with."""
        cwd: str | None
        """The session's folder. One process serves many, so relative paths start here."""
        turn: int | None
        """The turn's number."""
        parent: int | None
        """The event that this activity is nested under: inside a tool, its `tool.call`."""
        program: bool
        """Whether a program makes the call, and not the model. A tool then gives its whole result, in a
        form that code can use."""

class cost:
    """What a session has spent, as its log tells it.

    One log has it all, because `agents` copies each request of a nested session into the logs of the sessions
    around it. Ask `Spent` about an open session, or give any events to a `Tally`."""
    class Bill(TypedDict, total=False):
        """One request that was billed."""
        model: str
        """The model, or else the row that made the request."""
        usage: _c.content.Usage
        """The tokens, as far as they are known."""
        cost_usd: float | None
        """The dollars, if they are known."""

    class NestedUsage(TypedDict, total=False):
        """`subagent.usage`: a request of a session that is nested in this one, at any depth."""
        session: str
        """That session."""
        bill: _c.cost.Bill
        """The request."""

    class Spending(TypedDict, total=False):
        """The sum of some requests."""
        requests: int
        """How many they are."""
        unpriced_requests: int
        """How many of them have an unknown cost."""
        usage: _c.content.Usage
        """Their tokens."""
        cost_usd: float | None
        """Their cost in dollars. It is null if that of any one is unknown."""
        priced_usd: float
        """The dollars for those whose cost is known."""

    class Costs(TypedDict, total=False):
        """All that a session has spent, with its nested sessions. A rewind or a clear takes nothing away."""
        total: _c.cost.Spending
        """The sum. That of a fork starts from zero."""
        models: dict[str, _c.cost.Spending]
        """The same for each model."""
        inherited: _c.cost.Spending | None
        """For a fork, what the events that were copied had cost its original."""
        events: int
        """How many events of the log this covers."""

class doctor:
    """`doctor.check`: what plugins add to `dsh doctor`."""
    class Examine(TypedDict, total=False):
        """Asks a check what it finds. It changes nothing, contacts nobody, and answers within ten seconds."""

    class Diagnosis(TypedDict, total=False):
        """One finding of a check."""
        grade: _c.control.Grade
        """A failing one makes `dsh doctor` exit with 1."""
        detail: str
        """What was seen."""
        remedy: str | None
        """What the user can do about it."""

class engine:
    """`engine`: runs TypeScript that can reach nothing but its caller."""
    class Run(TypedDict, total=False):
        """Runs a program until its result has come and no request is open; if that is null, also no timer.
        Cancelling the call stops it. A fault's message gives the line in the source.

        A rejection that nothing has handled by then is its failure, as is an error in a timer. If it has a
        global function `onerror`, that gets such errors at each pause instead."""
        source: _c.engine.Source
        """The program."""
        prelude: str | None
        """JavaScript for a function `(request, main)` that sets up globals, calls `main()` and gives the
        result. `request(name, input)` makes a `Step::Request`, and gives a promise of its `Answer`.
        Without a prelude, the program runs as it is."""
        limits: _c.engine.Limits
        """What it may use."""

    class Source(TypedDict, total=False):
        """The body of an async function, in TypeScript. It may `await` and `return`, and has no modules."""
        name: str
        """What errors call it, such as `program.ts`."""
        text: str
        """Its text."""

    class Limits(TypedDict, total=False):
        """What a program may use. Limits that are not given, as on memory, are the engine's own."""
        busy_ms: int | None
        """How long it may compute without waiting for an answer or a timer."""

    class PrintStep(TypedDict, total=False):
        """It has written a line to `console`."""
        type: Required[Literal["print"]]
        text: Required[str]
        """The line, without its end."""

    class RequestStep(TypedDict, total=False):
        """It waits for an `Answer`."""
        type: Required[Literal["request"]]
        id: Required[int]
        """What to answer. No other run has this one."""
        name: Required[str]
        """What the prelude calls it."""
        input: Any
        """What goes with it."""

    class UnknownStep(TypedDict, total=False):
        """A kind from a later version. Skip it."""
        type: Required[Literal["unknown"]]

    Step: TypeAlias = _c.engine.PrintStep | _c.engine.RequestStep | _c.engine.UnknownStep
    """What a running program does."""

    class Answer(TypedDict, total=False):
        """Settles a request. An answer to a run that is over is dropped."""
        id: int
        """The request's id."""
        value: Any
        """What the promise gives or, with an `error`, the further fields of that."""
        error: str | None
        """Rejects the promise, with an `Error` that has this message."""

    class Check(TypedDict, total=False):
        """Reads a program and runs none of it. It fails as `Run` would for an error of syntax."""
        source: _c.engine.Source
        """The program."""

    class ReadJournal(TypedDict, total=False):
        """Asks for the last lines that a script has printed or thrown."""

class events:
    """The session format: an append-only list of events, from which all else is derived.

    A plugin may append types of its own, named after itself, as in `poll.answer`. Readers keep them and
    skip them. A type that ends in `.choice` is a setting.

    dsh keeps for itself, and for its later versions, the types that begin with `session.`, `turn.`, `user.`,
    `context.`, `model.`, `tool.`, `side.` or the name of a bundled plugin."""
    class Event(TypedDict, total=False):
        """One event. As JSON it is one line of a log."""
        seq: Required[int]
        """Its place in the session, from 0 and without gaps."""
        time: Required[int]
        """When it was appended, in milliseconds since 1970."""
        type: Required[str]
        """Its type, which says what `data` holds."""
        turn: int | None
        """The turn that it belongs to, from 1."""
        parent: int | None
        """The `seq` of the event that it is nested under."""
        must_understand: bool
        """Whether it changes what the model sees, so that a reader that does not know its type must
        refuse the session. It is for dsh's own later types; those of format 1 go without it."""
        data: Required[Any]
        """The rest, unparsed."""

    class SessionStart(TypedDict, total=False):
        """`session.start`: always event 0."""
        format: int
        """The session's `FORMAT`."""
        id: str
        """Its id: ASCII letters, digits, `-` and `_`."""
        cwd: str
        """Its folder."""
        parent: _c.events.Parent | None
        """The activity in another session that opened it."""
        branch: str | None
        """For a branch, its description."""
        forked_from: _c.events.Parent | None
        """For a fork, the last event that was copied. Each event has the `seq` that it has there."""
        imported_events: int | None
        """How many of its events were written in another folder, before an import gave it this one. The files
        that they name are not this session's."""
        folder_id: str | None
        """The `folder_id` of its folder."""
        moved_from: builtins.list[str]
        """Where its folder was before it was moved. Its earlier events name files by those paths."""

    class Titled(TypedDict, total=False):
        """`session.title`: the user has named the session."""
        title: str
        """Its name."""

    class Provenance(TypedDict, total=False):
        """`session.provenance`: what runs the session from here on. It comes before the first turn, and after each change."""
        version: str
        """dsh's version."""
        rows: builtins.list[_c.control.ComposedRow]
        """The rows, in order."""

    class Parent(TypedDict, total=False):
        """An event of another session."""
        session: str
        """That session."""
        event: int | None
        """The event's `seq`."""

    class TurnStart(TypedDict, total=False):
        """`turn.start`."""

    class TurnEnd(TypedDict, total=False):
        """`turn.end`. Every tool call of the turn has its result before this."""
        outcome: _c.events.Outcome
        """How it ended."""
        reason: str | None
        """Why, unless it is done."""
        duration_ms: int
        """How long it took. After a crash, that is up to its last event."""
        answer: str
        """The loop's answer, or as much of it as there is."""
        answer_is_new: bool
        """Whether no `model.reply` of the turn has the answer as its text, so that a front end must show it from here."""
        usage: _c.content.Usage | None
        """The tokens that were billed during the turn, with side requests and nested sessions. Older logs lack it."""
        cost_usd: float | None
        """What those cost, in dollars. It is null if that is unknown."""
        unpriced_requests: int | None
        """Then, how many requests have an unknown cost."""
        priced_usd: float | None
        """And the dollars for the other requests."""
        denied: builtins.list[_c.events.Denial]
        """The first 1,000 calls that were denied during the turn, with those of nested sessions."""

    class Denial(TypedDict, total=False):
        """A call that a policy, a guard, a hook or the user has denied. As `subagent.denial`, that of a nested session."""
        id: str
        """The call's id."""
        name: str
        """The tool."""
        reason: str
        """The start of what the model was told."""
        session: str | None
        """The session that made the call, if it is a nested one."""

    Outcome: TypeAlias = Literal["done", "cancelled", "limit", "failed"]
    """How a turn ended."""

    class UserMessage(TypedDict, total=False):
        """`user.message`: what the model reads in the user's role."""
        content: builtins.list[_c.content.Block]
        """Text and images."""
        source: str | None
        """The plugin that wrote it, if the user did not."""

    class Setup(TypedDict, total=False):
        """`context.setup`: the system prompt and the tools of every request until the next such event."""
        system: str
        """The system prompt."""
        tools: builtins.list[_c.content.ToolSpec]
        """The tools."""

    class CopiedMessage(TypedDict, total=False):
        """`context.message`: a message of another session, which the model reads as one of this session's. It is how a
        nested session gets its parent's conversation, and a parent that of a branch. It must be understood."""
        session: Required[str]
        """The session that it is copied from."""
        source: str | None
        """The plugin that wrote it, for a user message."""
        message: Required[_c.content.Message]
        """The message."""

    class Cleared(TypedDict, total=False):
        """`context.clear`: later requests leave out all earlier messages."""

    class Pruned(TypedDict, total=False):
        """`context.prune`: later requests have only the start and the end of some messages' text, and none
        of their images. A model's own messages stay whole."""
        messages: builtins.list[int]
        """The messages, each by the `seq` of its event."""
        keep_bytes: int
        """How many bytes of each one's text stay."""
        notice: str | None
        """What to tell the user."""

    class Summary(TypedDict, total=False):
        """`context.summary`: in later requests, one user message stands for the conversation's first ones."""
        through: int
        """The last message that it replaces, by the `seq` of its event. The results that follow that one
        go too. If it is no longer in the conversation, or results are owed to it, nothing changes."""
        kept: builtins.list[int]
        """The user messages among them that stay, ahead of the summary."""
        content: builtins.list[_c.content.Block]
        """What the model reads."""
        notice: str | None
        """What to tell the user."""

    class Rewound(TypedDict, total=False):
        """`context.rewind`: the messages are again what they were just before an earlier event, whatever has
        become of them since. The latest `Setup` stays. It is refused during a turn."""
        before: Required[int]
        """That event's `seq`."""
        notice: str | None
        """What to tell the user."""

    class ModelRequest(TypedDict, total=False):
        """`model.request`: one attempt. The model gets what the events before this one derive."""
        route: str
        """The route's name."""
        adapter: str
        """Its adapter."""
        model: str
        """Its model."""
        effort: str | None
        """How hard the model was told to think, if it was told."""
        overrides: _c.llm.Overrides
        """What the loop and the hooks changed."""

    class ModelReply(TypedDict, total=False):
        """`model.reply`: a reply. Its parent is its request."""
        content: builtins.list[_c.content.Block]
        """Reasoning, text and tool calls."""
        stop: _c.llm.Stop
        """Why the model stopped."""
        adapter: str
        """The adapter that produced it."""
        model: str
        """The model that produced it."""
        usage: _c.content.Usage | None
        """The tokens, if the provider told them."""
        cost_usd: float | None
        """What it cost, in dollars, if that is known."""
        first_token_ms: int | None
        """From the request to the first delta."""
        duration_ms: int
        """From the request to the reply's end."""
        sent: _c.llm.Checksum | None
        """Of the body that was sent, if the adapter told it."""

    class ModelFailure(TypedDict, total=False):
        """`model.failure`: an attempt that gave no reply. Its parent is its request."""
        error: _c.llm.ModelError
        """What went wrong."""
        retry_in_ms: int | None
        """The wait before the next attempt, if there will be one."""
        fallback: str | None
        """The route that takes over instead, for the rest of the turn."""
        usage: _c.content.Usage | None
        """The tokens, if a whole reply came and was billed, but was of no use."""
        cost_usd: float | None
        """What it cost, in dollars, if that is known."""
        duration_ms: int
        """From the request to the failure."""
        sent: _c.llm.Checksum | None
        """Of the body that was sent, if the adapter told it."""

    class View(TypedDict, total=False):
        """`side.view`: what a side request shows a model, such as one for a summary or a review. It has no
        tools, and is no part of the conversation. Pass its `seq` to `Generate`."""
        source: str
        """The plugin that asks."""
        system: str
        """The system prompt."""
        history: int
        """How many of the conversation's first messages come first, as they stand at this event. The
        results of the last one's calls come with it."""
        content: builtins.list[_c.content.Block]
        """The user message that follows them."""

    class ToolStart(TypedDict, total=False):
        """`tool.call`: a tool is about to run. A call that is refused has only a result.

        Its parent is the reply that made the call or, for a call from inside a tool, that `tool.call`."""
        id: str
        """The call's id, unique under its parent."""
        name: str
        """The tool."""
        arguments: Any
        """The arguments that it gets, after checks and hooks."""
        kind: _c.tools.ToolKind
        """What sort of thing the tool does."""
        view: _c.view.ToolView | None
        """How the tool wants the call to be shown."""

    class ToolResult(TypedDict, total=False):
        """`tool.result`: the one result of a call. It has the call's parent and id."""
        id: str
        """The call's id."""
        name: str
        """The tool."""
        content: builtins.list[_c.content.Block]
        """What the model reads."""
        is_error: bool
        """Whether the call failed, or was refused or stopped."""
        denied: bool
        """Whether a policy, a guard, a hook or the user refused it."""
        ended: _c.events.Ended | None
        """Why it did not get to its own end, if that was no failure. Older logs have only `denied`."""
        data: Any | None
        """Facts for programs and front ends, which the model does not read."""
        view: _c.view.ToolView | None
        """What front ends show in the place of the text."""
        duration_ms: int
        """How long the tool ran, without the waits for the user."""
        waited_ms: int | None
        """How long the call waited for the user, before the tool began or beneath it. Nested calls and awaited
        subagents count too."""
        waits: builtins.list[_c.events.Wait]
        """When it waited."""

    Ended: TypeAlias = Literal["refused", "stopped"]
    """Why a call did not get to its own end, though it did not fail."""

    class Wait(TypedDict, total=False):
        """A time in which a call waited for the user."""
        time: int
        """When it began, in milliseconds since 1970."""
        duration_ms: int
        """How long it lasted."""

class files:
    """`files`: how tools reach files, so that one plugin can enforce a policy on all of them.

    A relative path starts at the folder in the call's context, or else at the
    workspace. A leading `~` is the user's home folder."""
    Data: TypeAlias = str
    """Bytes. In JSON they are a Base64 string."""

    class Read(TypedDict, total=False):
        """Streams a regular file in chunks. Drop the call when you have enough."""
        path: str
        """The file."""

    class Version(TypedDict, total=False):
        """Stands for the content that was read."""
        token: str
        """A token that means something only to the service that gave it."""

    class Stat(TypedDict, total=False):
        """Asks where a path leads and when the file there last changed, without reading it. The file need
        not exist. A provider may lack this method."""
        path: str
        """The file."""

    class Status(TypedDict, total=False):
        """What `Stat` found."""
        real_path: str
        """The absolute path without links, which is the same for every way to spell it."""
        size: int | None
        """The file's size in bytes, if it exists."""
        modified_us: int | None
        """When its content last changed, in microseconds since 1970, if it exists."""

    class Write(TypedDict, total=False):
        """Replaces a file's content, or creates it and its folders. Its links, owner, mode and extended
        attributes stay. The write is all or nothing, also across a kill or a power cut."""
        path: Required[str]
        """The file."""
        data: Required[_c.files.Data]
        """Its new content."""
        expect: _c.files.Version | None
        """Fails as `CHANGED` unless the file is still this version."""
        expect_absent: bool
        """Fails as `CHANGED` if the file exists."""
        escalate: str | None
        """Asks to go past the sandbox, for this reason. The user decides."""

    class Remove(TypedDict, total=False):
        """Removes a regular file, under the same policy as a `Write`."""
        path: str
        """The file."""
        expect: _c.files.Version | None
        """Fails as `CHANGED` unless the file is still this version."""
        escalate: str | None
        """Asks to go past the sandbox, for this reason. The user decides."""

    class Changing(TypedDict, total=False):
        """A file is about to be written or removed, which may yet fail. It need not exist.

        When a branch is adopted, the call's context has `literal_path`: the path may then be a link or a folder, and
        means that itself."""
        path: str
        """Its absolute path."""
        sha256: str | None
        """For a write, the SHA-256 of the new content, in hexadecimal. After a crash, it tells whether
        the write took place."""
        removal: bool
        """Whether the file is to be removed."""

    class Changed(TypedDict, total=False):
        """A file has been written or removed. This is left out if the call is cancelled first."""
        path: str
        """Its absolute path."""

    class ChangingMany(TypedDict, total=False):
        """Paths on this machine are about to change together, as in the adoption of a branch. Each means itself, and may be
        a link or a folder. A hook without this method gets a `Changing` for each."""
        paths: builtins.list[_c.files.Changing]
        """The changes."""

    class ChangedMany(TypedDict, total=False):
        """Those paths have changed. A hook without this method gets a `Changed` for each."""
        paths: builtins.list[_c.files.Changed]
        """The changes."""

    class Written(TypedDict, total=False):
        """What a write did."""
        created: bool
        """Whether the file is new."""

    class ListFolder(TypedDict, total=False):
        """Lists one folder, with what ignore files name, and without what the sandbox hides. A provider may lack this method."""
        path: str | None
        """The folder; by default, the session's."""
        limit: int
        """The most entries to give; by default, 1,000."""

    class Folder(TypedDict, total=False):
        """What is in a folder."""
        entries: builtins.list[_c.files.FolderEntry]
        """Its folders and then its files, each by name."""
        total: int
        """How many there are in all."""

    class FolderEntry(TypedDict, total=False):
        """A file or a folder within a `Folder`."""
        name: str
        """Its name. Bytes that are not UTF-8 become U+FFFD."""
        is_folder: bool
        """Whether it is a folder, or a link to one."""

    class Glob(TypedDict, total=False):
        """Finds files by name, leaving out what ignore files name."""
        pattern: str
        """The pattern. One without a `/` is matched against file names, at any depth."""
        path: str | None
        """The folder to search; by default, the session's."""
        limit: int
        """The most paths to give; by default, 1,000."""

    class Found(TypedDict, total=False):
        """The files that were found."""
        paths: builtins.list[str]
        """Their paths, in order, relative to the session's folder where they lie in it."""
        total: int
        """How many there are in all."""
        skipped: _c.files.Skipped | None
        """What could not be searched."""

    class Skipped(TypedDict, total=False):
        """The files and folders that a search should have covered and could not."""
        count: int
        """How many there are."""
        example: str
        """One of them, and why."""

    class Grep(TypedDict, total=False):
        """Finds lines by a regular expression, leaving out binary files and what ignore files name."""
        pattern: str
        """The expression, in the syntax of Rust's `regex`."""
        path: str | None
        """The file or folder to search; by default, the session's folder."""
        include: str | None
        """A pattern, as in `Glob`, that files must match; after a `!`, one that they must not."""
        ignore_case: bool
        """Whether case is ignored."""
        context: int
        """How many lines to give before and after each match."""
        limit: int
        """The most matching lines to give; by default, 1,000."""
        max_line_chars: int
        """The most characters to give of each line; by default, 2,000."""

    class Matches(TypedDict, total=False):
        """The lines that were found, by path and then by number."""
        lines: builtins.list[_c.files.Line]
        """The lines."""
        more: bool
        """Whether there are matches past the limit."""
        skipped: _c.files.Skipped | None
        """What could not be searched. It is given only if there are no `more`."""

    class Line(TypedDict, total=False):
        """One line of a file."""
        path: str
        """The file, relative to the session's folder if it lies in it."""
        number: int
        """The line's number, from 1."""
        text: str
        """Its text, without the line break. A `…` marks where a long one was cut."""
        matched: bool
        """False for a line of context."""

class filter:
    """Filters: a hook, a prompt section or a tool says in its meta when it has nothing to do.

    It is not called then. That saves a call at each step, and lets a dormant
    row sleep on. A filter only spares calls: the handler must still answer rightly if it is called anyway."""
    class Filter(TypedDict, total=False):
        """When an entry applies: only if all that is set here holds. It is the field `only` of the entry's meta."""
        events: builtins.list[str]
        """The session's log has an event of each of these types."""
        turn_lacks: str | None
        """The running turn has no event of this type yet."""
        depth_below: int | None
        """The session is nested less deep than this. At 1 it is nested in no other."""
        entries: builtins.list[_c.filter.NeededEntries]
        """The session has these entries."""
        outside_programs: bool
        """The model makes the call, and not a program."""
        after_failure: bool
        """For `llm.after`, `tool.after` and `turn.after`: the attempt or the call has failed, or the turn is not done."""
        not_read_only: bool
        """For the hooks around a tool: the tool is not read-only."""
        not_confined: bool
        """For the hooks around a tool: the tool is not confined."""
        arguments_contain: str | None
        """For the hooks around a tool: the arguments, as JSON, contain this text."""

    class NeededEntries(TypedDict, total=False):
        """Entries that a `Filter` asks for. One counts only if its own filter holds, apart from its `entries`."""
        point: str
        """Their point."""
        name: str | None
        """Their name; by default, any."""
        at_least: int
        """How many there must be, if more than one."""

class http:
    """`http.route`, `http.public`, `http.panel` and `http.slot`: what plugins add to the web app."""
    PublicRequest: TypeAlias = _c.http.Request
    """A request that anybody who reaches the server may have sent."""

    class Request(TypedDict, total=False):
        """A request to a plugin's route."""
        method: str
        """Such as `GET`."""
        path: str
        """What follows the route's name and a slash, decoded."""
        query: dict[str, str]
        """The query's fields, decoded."""
        headers: dict[str, str]
        """The headers, by their names in lower case. A repeated one's values are joined by commas. Cookies, and
        any header with dsh's token, are left out."""
        body: str
        """The body as it was sent, which must be UTF-8."""

    class Response(TypedDict, total=False):
        """A route's answer. To stream one, send several as items: the first gives the status and the headers, and
        each adds its body, as does the reply. The call is cancelled when the client leaves."""
        status: int | None
        """The status; by default, 200."""
        content_type: str | None
        """The body's type; by default, `application/json`."""
        headers: dict[str, str]
        """Further headers. Those of the server's own protection, of cookies and of framing cannot be set."""
        body: str
        """The body."""

    class Panel(TypedDict, total=False):
        """What a panel says about itself."""
        title: str
        """What its link says."""

    class Script(TypedDict, total=False):
        """Asks for a panel's JavaScript module, which is served without a token and so holds no secret. It
        exports `mount(element, { request, signal })`, and runs with all the rights of the page."""

    class Slot(TypedDict, total=False):
        """What an entry of `Slots` says about itself."""
        kind: _c.http.SlotKind
        """Where it goes."""
        title: str
        """What a pane's tab or a theme's menu item says."""
        titles: dict[str, str]
        """The title in other languages, by their codes, such as `zh`."""
        tools: builtins.list[str]
        """The names of the tools whose calls a card shows."""

    SlotKind: TypeAlias = Literal["card", "status", "pane", "button", "theme", "unknown"]
    """A place in the page."""

    class Source(TypedDict, total=False):
        """Asks for a slot's `SlotSource`."""

    class SlotSource(TypedDict, total=False):
        """A slot's code. It is served without a token, and so holds no secret."""
        script: str
        """A JavaScript module that exports `mount(element, context)`, and runs with all the rights of the page.
        A theme has none."""
        style: str
        """CSS, which applies to the whole page once the slot has been shown, and until its plugin unloads."""
        modules: dict[str, str]
        """Further modules by their names, such as `tree.js`, which the script imports as `./tree.js`."""

class images:
    """`images`: brings an image to a size that models take.

    `agents` and `tools` call it for each image of a message or a result, before that is logged. So a front end
    or a tool only needs `block`."""
    class Scale(TypedDict, total=False):
        """Asks for a copy that models take. The reply is null if they take the image as it is. After a fault the
        image is left out, and the model is told the fault's message."""
        media_type: str
        """The type that the image's sender has stated."""
        data: str
        """The file, in Base64."""

    class Scaled(TypedDict, total=False):
        """What replaces an image."""
        media_type: str
        """Such as `image/png`."""
        data: str
        """The file, in Base64."""
        note: str | None
        """For the model, words that follow \"Image 1\", such as \"was scaled from 4000x3000 to 2000x1500 pixels\"."""

class input:
    """`input.before`: hooks that rewrite, refuse or consume a message before it is logged.

    `agents` shows them each message that it is given to run, steer or inject. A front end asks for that
    beforehand with `Prepare`, which lets it say where the text came from."""
    class InputHook(TypedDict, total=False):
        """What a hook says about itself."""
        all_origins: bool
        """Whether it also sees the messages of agents and plugins."""
        triggers: str
        """Punctuation characters, such as `@`. With any, it is asked only about typed text in which a word begins with
        one, so that a dormant row sleeps on. The hook of a required row is always asked."""
        at_start: bool
        """Whether the trigger must begin the text instead."""

    class Input(TypedDict, total=False):
        """Shows a hook a message."""
        origin: _c.input.Origin
        """Where `text` came from. Act on syntax such as `@path` only if it was typed."""
        source: str | None
        """The plugin that wrote the message, if one did."""
        delivery: _c.input.Delivery
        """How the message is to reach the model."""
        text: str
        """The message's first text block."""
        piped: str
        """Piped text that will follow `text`, as in `git diff | dsh run \"review this\"`."""
        attached: builtins.list[_c.content.Block]
        """Its other blocks, such as images."""

    Origin: TypeAlias = Literal["typed", "piped", "command", "agent", "plugin", "program"]
    """Where a message's text came from."""

    Delivery: TypeAlias = Literal["steer", "inject", "run"]
    """How a message reaches the model."""

    class Verdict(TypedDict, total=False):
        """A hook's answer. The default changes nothing. One with an unknown field or a wrong type refuses."""
        deny: str | None
        """Refuses the message, with a reason for the user, who keeps the text. No later hook is asked."""
        consume: str | None
        """Says that the hook has dealt with the message, with a text to show. Nothing is logged, and no later hook
        is asked."""
        text: str | None
        """Replaces the text."""
        piped: str | None
        """Replaces the piped text."""
        attach: builtins.list[_c.content.Block]
        """Blocks to add at the message's end: text or images."""

class jobs:
    """`job`: work that goes on in the background of a session, which `/jobs` lists and stops."""
    class Stop(TypedDict, total=False):
        """Asks a job to end, for the user. The reply does not wait for that; the entry goes when the job has ended."""

    class LatestOutput(TypedDict, total=False):
        """Asks for the last lines that a job has written, for the user. They stay unread for the model, and no hook has
        seen them yet."""

    class RunningJob(TypedDict, total=False):
        """What a job says about itself."""
        description: str
        """Its command or its task, in one line."""
        started: int
        """When it began, in milliseconds since 1970."""
        call: int | None
        """The `seq` of the tool call that began it."""

class limits:
    """`limits.meter`: how work that does not go through `llm`, such as a billed search, obeys a turn's limits."""
    class CheckBudget(TypedDict, total=False):
        """Asks which limit has been reached, if any."""
        missing_price: str | None
        """For work whose price is unknown, and which a limit on cost must refuse: the setting that would give the price."""

    class Charge(TypedDict, total=False):
        """Counts tokens and dollars against the limits."""
        usage: _c.content.Usage
        """The tokens."""
        cost_usd: float | None
        """What they cost, in dollars, if that is known."""

    class WhenOutOfTime(TypedDict, total=False):
        """Waits until the time is up, and gives the limit in words. Without a limit on time it never replies."""

    class ExternalUsage(TypedDict, total=False):
        """`side.usage`: tokens that were billed for the session outside `llm`."""
        source: str
        """The row that spent them."""
        model: str | None
        """The model, if it is known."""
        usage: _c.content.Usage
        """The tokens."""
        cost_usd: float | None
        """What they cost, in dollars, if that is known."""

class llm:
    """`llm`: model requests, the adapters that speak to providers, and the hooks around them."""
    class Generate(TypedDict, total=False):
        """Has the model reply to the log of the call's session. Deltas go to the log's subscribers."""
        overrides: _c.llm.Overrides
        """Changes for this request."""
        view: int | None
        """Makes it a side request: the `seq` of the event, such as a `View`, that
        says what the model sees. Hooks run as usual, but the reply streams to nobody and stays out of
        the conversation."""

    class Generated(TypedDict, total=False):
        """A reply that is in the log."""
        seq: int
        """The `seq` of its event."""
        reply: _c.events.ModelReply
        """The reply."""

    class Resolve(TypedDict, total=False):
        """Asks which route a request of the call's session, or of a new one, would take. Nobody is
        contacted, but for one `Probe` where that is the only way to tell."""
        overrides: _c.llm.Overrides
        """Changes to the session's or the profile's choice."""

    class List(TypedDict, total=False):
        """Asks for all that can be chosen: the profile's routes, and then the adapters. Nobody is contacted."""

    class Offer(TypedDict, total=False):
        """A route or an adapter that can be chosen."""
        route: _c.llm.Route
        """The route, as far as it is known."""
        lacks: str | None
        """What it still needs, such as a key or a model."""

    class Models(TypedDict, total=False):
        """Asks which models a route or an adapter has."""
        route: str
        """Its name."""
        ask: bool
        """Whether its server is asked. Otherwise nobody is contacted, and the list is what dsh knows."""

    class ModelInfo(TypedDict, total=False):
        """A model, as far as it is known."""
        name: str
        """What `--model` takes."""
        context_window: int | None
        """The most tokens that it takes."""
        max_output: int | None
        """The most tokens in one reply."""
        images: bool | None
        """Whether it takes images."""
        efforts: builtins.list[str] | None
        """The efforts that it takes, the lowest first. One that does not think has none."""
        price: _c.price.Price | None
        """What it costs."""

    class Choose(TypedDict, total=False):
        """Gives the call's session a route or a model, from its next request on. It fails as
        `UNCONFIGURED`, and changes nothing, if that cannot be used."""
        overrides: _c.llm.Overrides
        """The choice. Without a route it is for the present one; an empty one goes back to the profile's."""

    class Recall(TypedDict, total=False):
        """Asks for the body of an earlier request of the call's session, as its adapter writes it from the
        log. It is the body that was sent if it has that one's `Checksum`."""
        event: int
        """The `seq` of its `model.request` or `side.request`."""

    class Overrides(TypedDict, total=False):
        """Settings for one request, over those of the profile."""
        route: str | None
        """The name of a route or an adapter."""
        model: str | None
        """The model."""
        max_tokens: int | None
        """The most tokens of output."""
        effort: str | None
        """How hard the model thinks, in its provider's words, or `off`."""
        temperature: float | None
        """How freely the model picks its tokens."""
        top_p: float | None
        """The share of the likeliest tokens that it picks from."""
        seed: int | None
        """The seed of its sampling."""
        extra_body: dict[str, Any]
        """Fields that are merged into the request's body, over those that are there."""

    class Route(TypedDict, total=False):
        """An endpoint. What it leaves open, its adapter's own config decides."""
        name: str
        """Its name in the profile, or its adapter's."""
        adapter: str
        """The adapter."""
        model: str | None
        """The model."""
        base_url: str | None
        """The address."""
        key_variable: str | None
        """The variable that holds the key."""
        max_tokens: int | None
        """The most tokens of output."""
        effort: str | None
        """How hard the model thinks."""
        efforts: builtins.list[str] | None
        """The efforts that the model takes, if they are known."""
        temperature: float | None
        """How freely the model picks its tokens."""
        top_p: float | None
        """The share of the likeliest tokens that it picks from."""
        seed: int | None
        """The seed of its sampling."""
        extra_body: dict[str, Any]
        """Fields that are merged into the request's body, over those that are there."""
        context_window: int | None
        """The most tokens that the model takes, input and output together, if that is known."""
        images: bool | None
        """Whether the model takes images, if that is known. One that does not gets a note for each."""
        price: _c.price.Price | None
        """What the model costs, if that is known."""
        automatic: bool
        """Whether `llm` picked it because nobody chose one, which a front end should say."""

    class Access(TypedDict, total=False):
        """How a route's server is reached. It holds secrets, so only the adapter gets it."""
        headers: dict[str, str]
        """Headers for each request, over the adapter's own."""
        key_command: builtins.list[str]
        """A program and its arguments, which prints the key."""
        ca_file: str | None
        """A PEM file of authorities to trust, beside the system's."""

    class Adapter(TypedDict, total=False):
        """What an adapter says about itself."""
        configured: bool
        """Whether the user has set it up. With no adapter chosen, the first such one is used."""
        hint: str | None
        """One line on how to set it up, for a user who has no model yet."""
        probes: bool
        """Whether it has `Probe`. With no adapter chosen, it is probed if none before it is set up."""
        origin: str | None
        """The scheme, host and port that its key is for, so that no other plugin sends that key elsewhere."""
        finds_model: bool
        """Whether it has `Probe` for when it is chosen without a model, though it is never probed unasked."""
        key_variable: str | None
        """The variable that its key is best put in."""
        url_variable: str | None
        """The variable for its address."""
        default_url: str | None
        """Its address unless that is set."""

    class Probe(TypedDict, total=False):
        """Has an adapter ask its server, briefly, for a model that it has: the route's, if that names one.
        It gives the route as `Check` does, or fails as `UNCONFIGURED`."""
        route: _c.llm.Route
        """The route."""
        access: _c.llm.Access
        """How its server is reached."""

    class Check(TypedDict, total=False):
        """Has an adapter fill in a route's model and limits, or fail as `UNCONFIGURED`. It contacts nobody."""
        route: _c.llm.Route
        """The route."""
        has_credentials: bool
        """Whether its `Access` has a command or headers, so that it may need no other key."""

    class ListModels(TypedDict, total=False):
        """Asks an adapter for a route's models. It need not have this method."""
        route: _c.llm.Route
        """The route."""
        access: _c.llm.Access
        """How its server is reached."""
        ask: bool
        """As in `Models`."""

    class Complete(TypedDict, total=False):
        """Has an adapter make one attempt. It gets the messages from `log::Messages`."""
        route: _c.llm.Route
        """The route, as `Check` gave it."""
        session: str
        """The session."""
        last_event: int
        """The last event that the request is derived from. Pass it on, and the log gives the right
        messages for any kind of request."""
        side: bool
        """Whether it is a side request. Only a cache need care: its messages are not worth keeping."""
        access: _c.llm.Access
        """How the route's server is reached."""

    class Render(TypedDict, total=False):
        """Asks an adapter what it would send for an attempt. It contacts nobody, and need not have this method."""
        attempt: _c.llm.Complete
        """The attempt."""

    class TextDelta(TypedDict, total=False):
        """More of the answer."""
        type: Required[Literal["text"]]
        text: Required[str]
        """The piece."""

    class ReasoningDelta(TypedDict, total=False):
        """More of the thinking."""
        type: Required[Literal["reasoning"]]
        text: Required[str]
        """The piece."""

    class ToolCallDelta(TypedDict, total=False):
        """The model has begun a tool call."""
        type: Required[Literal["tool_call"]]
        name: Required[str]
        """The tool."""

    class UnknownDelta(TypedDict, total=False):
        """A kind from a later version. Skip it."""
        type: Required[Literal["unknown"]]

    Delta: TypeAlias = _c.llm.TextDelta | _c.llm.ReasoningDelta | _c.llm.ToolCallDelta | _c.llm.UnknownDelta
    """A piece of a reply. Adapters send all that they have at hand as one item."""

    class Completion(TypedDict, total=False):
        """The end of an attempt."""
        error: _c.llm.ModelError | None
        """Why it failed. If this is set, only the usage, the cost and the checksum are read."""
        content: builtins.list[_c.content.Block]
        """The whole reply. Call ids may be empty or repeated; `llm` mends them."""
        stop: _c.llm.Stop
        """Why the model stopped."""
        usage: _c.content.Usage | None
        """The tokens, if the provider told them."""
        cost_usd: float | None
        """The dollars, if the provider told them."""
        sent: _c.llm.Checksum | None
        """Of the body that was sent, or of the last one if there were several. It counts for a failure too."""

    class Checksum(TypedDict, total=False):
        """What tells whether a body that is written again is the one that was sent. It shows a change, and is no
        defence against forgery."""
        bytes: int
        """The body's length."""
        crc32: int
        """Its CRC-32, as zlib computes it."""

    Stop: TypeAlias = Literal["length", "interrupted", "end"]
    """Why a model stopped. It says nothing of tool calls: a loop goes on exactly when calls exist."""

    class ModelError(TypedDict, total=False):
        """Why an attempt failed."""
        kind: _c.llm.ErrorKind
        """What can be done about it."""
        message: str
        """The provider's words, where it gave any."""
        status: int | None
        """The HTTP status."""
        retry_after_ms: int | None
        """How long the provider asked to be left alone."""
        period_ms: int | None
        """For a rate limit that names no wait: the period that it counts over, which the retries should outlast."""

    ErrorKind: TypeAlias = Literal["transient", "overflow", "spent", "permanent"]
    """The kinds of failure that call for different remedies."""

    class Pending(TypedDict, total=False):
        """An attempt that is about to be made, in the call's session."""
        attempt: int
        """1, and more for retries. It starts again on a fallback route."""
        overrides: _c.llm.Overrides
        """The overrides so far."""
        view: int | None
        """The view of a side request. A hook that makes such requests is shown its own too."""

    class Verdict(TypedDict, total=False):
        """A hook's answer. The default changes nothing."""
        deny: str | None
        """Denies the request, with this reason. No later hook is asked."""
        overrides: _c.llm.Overrides | None
        """Replaces the overrides."""

    class Attempt(TypedDict, total=False):
        """An attempt that has ended, in the call's session."""
        attempt: int
        """1, and more for retries."""
        request: int
        """The `seq` of its `model.request` or `side.request`."""
        view: int | None
        """The view of a side request."""
        error: _c.llm.ModelError | None
        """Why it failed, if it did."""
        usage: _c.content.Usage | None
        """The tokens, if the provider told them."""
        cost_usd: float | None
        """What it cost, in dollars, if that is known."""
        duration_ms: int
        """How long it took."""

    class Advice(TypedDict, total=False):
        """A hook's answer. The default changes nothing."""
        retry_in_ms: int | None
        """After a failure: try again after this wait. The first hook to say so decides."""

class log:
    """`log`: the open sessions' events, and the messages derived from them. `agents` provides it.

    A plugin that calls it declares `.uses::<Log>()`. That orders no start, so it suits
    also what `agents` itself needs: a loop, and all that a loop needs. Such plugins work only on behalf of an open
    session, and then `log` is there.

    `settings`, `lineage` and `live` are built on it."""
    class Append(TypedDict, total=False):
        """Appends an event. By the reply it is in the store, so it may be acted on.

        One that fails `Event::check` is refused as `Fault::INVALID`."""
        session: str
        """The session's id."""
        turn: int | None
        """The turn on whose behalf it is appended."""
        parent: int | None
        """The event that it is nested under."""
        type: str
        """Its type."""
        data: Any
        """Its data."""
        if_changed: bool
        """Appends nothing if the latest event of this type has the same data, and gives that one."""

    class Appended(TypedDict, total=False):
        """Where an event went."""
        seq: Required[int]
        """Its place."""

    class Latest(TypedDict, total=False):
        """Asks for the last event of a type. The reply is cached until the next such event, or the session's close."""
        session: str
        """The session's id."""
        type: str
        """The type."""

    Read = TypedDict("Read", {"session": str, "from": int, "types": builtins.list[str]}, total=False)
    """Streams an open session's events so far, in batches. It is not for use at each step."""

    class Messages(TypedDict, total=False):
        """Asks what the model sees, as changes since an earlier answer, so that nobody reads a long
        history twice. The derivation lives behind this call, so old adapters follow new event types."""
        session: str
        """The session's id."""
        last_event: int | None
        """The last event to take into account; by default, the latest. If it is a `side.request`, the
        answer is that request's `View` instead of the conversation."""
        cursor: str | None
        """The cursor of the answer that the caller has applied, if any."""
        paged: bool
        """Whether the answer may stop early, and say that there is more. Without this,
        messages that do not fit in one frame cannot be had. `messages` sets it."""

    class MessageChanges(TypedDict, total=False):
        """How to bring a copy of a session's messages up to date."""
        setup: _c.events.Setup | None
        """The system prompt and the tools, unless the caller has them already."""
        keep: int
        """How many of its messages the caller keeps."""
        messages: builtins.list[_c.content.Message]
        """The messages that follow those."""
        cursor: str
        """What to pass next time."""
        more: bool
        """Whether messages are still missing, so that the caller must ask again with this cursor."""

    class Measure(TypedDict, total=False):
        """Asks how large the next request would be. It reads no message, so it suits every step."""
        session: str
        """The session's id."""

    class Spent(TypedDict, total=False):
        """Asks what a session has spent. It reads no event."""
        session: str
        """The session's id."""

    class Size(TypedDict, total=False):
        """The size of a request, in tokens."""
        tokens: int
        """The best figure for all of it: the provider's last count, with an estimate of the change since."""
        counted: bool
        """Whether there is such a count. If not, `tokens` is the sum of the estimates."""
        system: int
        """An estimate for the system prompt."""
        tools: int
        """An estimate for the tools."""
        messages: int
        """An estimate for the messages."""

    class Outline(TypedDict, total=False):
        """Asks for the conversation's messages with their origins, but for results of a reply that lacks
        some. It is not for use at each step."""
        session: str
        """The session's id."""

    class Parts(TypedDict, total=False):
        """Streams what an `Outline` gives, in batches and with the data of each image left empty, so that a
        conversation of any size fits. Call `outline`."""
        session: str
        """The session's id."""

    class Part(TypedDict, total=False):
        """A message of the conversation."""
        event: Required[int]
        """The `seq` of its event. A result that was never recorded has that of its reply."""
        turn: int | None
        """That event's turn."""
        source: str | None
        """The plugin that wrote a user message, or `context.summary` for a summary."""
        tokens: int
        """An estimate of its tokens."""
        message: Required[_c.content.Message]
        """The message."""

    class Publish(TypedDict, total=False):
        """Shows subscribers a piece of the reply that is being streamed, or of a running call's output. It is not stored."""
        session: str
        """The session's id."""
        deltas: builtins.list[_c.llm.Delta]
        """The pieces."""
        outputs: builtins.list[_c.log.LiveOutput]
        """What running calls have written. Secrets must be hidden in it already."""

    class LiveOutput(TypedDict, total=False):
        """More lines of a running call's output. The call's result replaces them all."""
        call: int
        """The `seq` of its `tool.call`."""
        text: str
        """Whole lines, each with its line feed. If it begins with a carriage return, its first line replaces the last
        one before it, as in a progress bar."""

    Subscribe = TypedDict("Subscribe", {"session": str, "from": int}, total=False)
    """Streams a session's stored events, and then what happens, until the session is closed.

    A slow subscriber holds up nobody and misses no event. It may miss the last deltas of a reply, and
    any live output."""

    class Update(TypedDict, total=False):
        """What a subscriber gets: events, and then deltas that came after them."""
        events: builtins.list[_c.events.Event]
        """The next events."""
        deltas: builtins.list[_c.llm.Delta]
        """The next pieces of the reply to the latest `model.request`."""
        outputs: builtins.list[_c.log.LiveOutput]
        """The next output of calls that have begun and have no result yet."""

class mcp:
    """`mcp`: the MCP servers, signing in to them, and servers for one session, such as those that an editor brings."""
    class Connect(TypedDict, total=False):
        """Gives the call's session some servers, for as long as the call stays open. One item says that they
        have been taken on: the session's next turn then waits for them as for any other.

        Their programs run outside the sandbox, so call it only for servers that the user has chosen."""
        servers: builtins.list[_c.mcp.Server]
        """The servers."""

    class Server(TypedDict, total=False):
        """An MCP server, with either a `command` or a `url`."""
        name: str
        """What its tools are named after."""
        command: str | None
        """A program that speaks MCP on stdio. It runs in the session's folder."""
        args: builtins.list[str]
        """Its arguments."""
        env: dict[str, str]
        """Variables to set for it."""
        url: str | None
        """A streamable HTTP endpoint."""
        headers: dict[str, str]
        """Headers for each request to it."""

    class List(TypedDict, total=False):
        """Asks for the servers of the config, of the trusted `.mcp.json` files and of the call's session."""
        check: bool
        """Whether to start them, and to wait until each is ready or down."""

    class Listing(TypedDict, total=False):
        """The servers, with their secrets masked."""
        servers: builtins.list[_c.mcp.ServerStatus]
        """By name."""
        warnings: builtins.list[str]
        """Each file that is ignored, and why."""

    class ServerStatus(TypedDict, total=False):
        """One server, and how it fares."""
        name: str
        """What its tools are named after."""
        file: str | None
        """The `.mcp.json` that it comes from, if any."""
        target: str
        """Its command line or its address. It is empty for one that is disabled or has faulty settings."""
        state: _c.mcp.ServerState
        """How it fares."""
        problem: str | None
        """Why it is down."""
        signed_in: bool
        """Whether dsh keeps tokens for it."""
        tools: builtins.list[str]
        """The names of its tools, once it has been ready."""

    ServerState: TypeAlias = Literal["disabled", "starting", "ready", "needs_sign_in", "down", "not_started"]
    """How a server fares."""

    class Login(TypedDict, total=False):
        """Signs in to a server with OAuth. The one item is the address that the user must visit, in a browser on this
        machine. The call ends once the tokens are stored. Call it only when the user asks to sign in."""
        name: str
        """The server."""
        open_browser: bool
        """Whether to open the address in the user's browser."""

    class Logout(TypedDict, total=False):
        """Deletes the tokens for a server. Gives whether there were any."""
        name: str
        """The server."""

class modes:
    """`modes`: named choices of tools and prompt sections, picked for each session."""
    class Current(TypedDict, total=False):
        """Asks for the mode of the call's session."""

    class List(TypedDict, total=False):
        """Asks for all modes."""

    class Choose(TypedDict, total=False):
        """Puts the call's session in a mode, from its next request on."""
        name: str
        """The mode's name."""

    class Adapt(TypedDict, total=False):
        """Replaces parts of the mode for the call's session alone, from its next request on. They hold after a resume,
        and whatever mode is chosen later."""
        tools: builtins.list[str] | None
        """Replaces the mode's `tools`."""
        program_tools: builtins.list[str] | None
        """Replaces its `program_tools`."""
        persona: str | None
        """Replaces its `persona`."""

    class Mode(TypedDict, total=False):
        """What a session is offered. A pattern is an entry's `NAME`, `ROW/NAME`, `ROW/*`, or `*` for all that
        are not opt-in. After a `!` it leaves entries out. The last pattern that fits an entry decides."""
        name: str
        """Its name."""
        description: str
        """What it is for."""
        tools: builtins.list[str]
        """Patterns for the tools."""
        program_tools: builtins.list[str] | None
        """Patterns for the tools that a program can call; by default, the same."""
        sections: builtins.list[str]
        """Patterns for the prompt's sections."""
        persona: str | None
        """Replaces the start of the system prompt."""

class plan:
    """`plan`: plan mode, and the events by which front ends show a session's to-do list and goal."""
    class Current(TypedDict, total=False):
        """Asks whether the session is in plan mode."""

    class Choose(TypedDict, total=False):
        """Enters or leaves plan mode. Leave it only when the user says so."""
        on: Required[bool]
        """Whether to be in it."""

    class Planning(TypedDict, total=False):
        """`plan.choice`: the session has entered or left plan mode."""
        on: bool
        """Whether it is in plan mode."""

    class Todos(TypedDict, total=False):
        """`todo.list`: the whole to-do list, until the next such event."""
        todos: builtins.list[_c.plan.Todo]
        """Its items, in order."""

    class Todo(TypedDict, total=False):
        """One thing to do."""
        content: str
        """What it is."""
        status: _c.plan.TodoStatus
        """How far it is."""

    TodoStatus: TypeAlias = Literal["in_progress", "completed", "pending"]
    """How far a `Todo` is."""

    class Goal(TypedDict, total=False):
        """`goal.choice`: the session's goal, until the next such event."""
        objective: str
        """What is to be reached."""
        status: _c.plan.GoalStatus
        """Where it stands."""
        rounds: int
        """How many turns have gone to it."""
        max_rounds: int
        """How many may."""
        notice: str | None
        """What to tell the user."""

    GoalStatus: TypeAlias = Literal["active", "complete", "blocked", "out_of_rounds", "dropped"]
    """Where a `Goal` stands."""

class price:
    """What a model's tokens cost."""
    class Price(TypedDict, total=False):
        """Dollars for a million tokens."""
        input: Required[float]
        """Input that is neither read from the cache nor written to it."""
        output: Required[float]
        """Output, reasoning included."""
        cache_read: float | None
        """Input that is read from the cache; by default, as `input`."""
        cache_write: float | None
        """Input that is written to the cache; by default, as `input`."""
        tiers: builtins.list[_c.price.Tier]
        """Dearer rates for long requests, the lowest threshold first."""

    class Tier(TypedDict, total=False):
        """The rates for the whole of a request whose input passes a size."""
        above: Required[int]
        """The tokens of input past which these rates hold."""
        input: Required[float]
        """Input that is neither read from the cache nor written to it."""
        output: Required[float]
        """Output, reasoning included."""
        cache_read: float | None
        """Input that is read from the cache; by default, as `input`."""
        cache_write: float | None
        """Input that is written to the cache; by default, as `input`."""

class processes:
    """`processes`: how tools run programs, so that one plugin can enforce a policy on all of them."""
    class Run(TypedDict, total=False):
        """Runs a program and streams what it writes to stdout and stderr, as text, in the order written.
        The first text is empty, and says that the program has been allowed and has started.

        It gets no stdin, no terminal and none of dsh's secrets. The call ends when the program does, and
        the children that it leaves are ended then, unless it has a lease. A time-out or a cancelled call
        always ends them all: first with TERM, then with KILL."""
        program: str
        """The program, looked up on the PATH. On Windows, `bash` means Git Bash."""
        args: builtins.list[str]
        """Its arguments."""
        cwd: str | None
        """Its folder, relative to the session's."""
        variables: dict[str, str]
        """Variables to set for it."""
        timeout_ms: int | None
        """How long it may run, whether or not the caller takes its output."""
        lease: str | None
        """The id of a `Lease`, for as long as which the program's children may outlive this call."""
        escalate: str | None
        """Asks to go past the sandbox, for this reason. The user decides."""
        grant: str | None
        """Asks for just this folder to be writable, or this Unix socket reachable, for the rest of the
        session. The user decides. The program stays confined, and `escalate` is only the reason."""
        readable: builtins.list[str]
        """Hidden files that the program may read, such as its own login. Never take these from a model."""
        needs_network: bool
        """Whether it keeps the network while the session is frozen. Never take this from a model."""
        shown: str | None
        """The shell command that the user is asked about, if `args` wrap it in a script of the caller's.
        It does not count for going past the sandbox."""
        read_only: bool
        """Whether a sandbox, where the session has one, lets it change only a temp folder of its own."""
        helper: bool
        """Whether it serves the caller, as a language server does. It is kept apart from the session's commands,
        and its input needs no approval. Never take this from a model, nor let one write that input."""

    class Spawn(TypedDict, total=False):
        """Runs a program as `Run` does, but with input, a separate stderr or a terminal."""
        run: _c.processes.Run
        """The program and its limits."""
        stdin: bool
        """Whether its stdin is a pipe, which `Write` fills."""
        separate_stderr: bool
        """Whether its stderr is streamed apart from its stdout."""
        terminal: _c.processes.TerminalSize | None
        """Gives it a new terminal of this size for all three streams, in the place of pipes. Not on Windows."""

    class TerminalSize(TypedDict, total=False):
        """A terminal's size, in characters."""
        columns: int
        """Its width; by default, 80."""
        rows: int
        """Its height; by default, 24."""

    class StartedActivity(TypedDict, total=False):
        """The program has been allowed and has started. This comes first."""
        type: Required[Literal["started"]]
        process: Required[str]
        """Its id for `Write` and `Resize`, in the same session, until the call ends."""

    class StdoutActivity(TypedDict, total=False):
        """It has written to its stdout or its terminal, or to a stderr that is not separate."""
        type: Required[Literal["stdout"]]
        text: Required[str]
        """What it wrote."""

    class StderrActivity(TypedDict, total=False):
        """It has written to its separate stderr."""
        type: Required[Literal["stderr"]]
        text: Required[str]
        """What it wrote."""

    class OtherActivity(TypedDict, total=False):
        """Something from a later version."""
        type: Required[Literal["other"]]

    Activity: TypeAlias = _c.processes.StartedActivity | _c.processes.StdoutActivity | _c.processes.StderrActivity | _c.processes.OtherActivity
    """What a `Spawn` streams. Bytes that are not UTF-8 become U+FFFD."""

    class Write(TypedDict, total=False):
        """Adds to a process's input, and does not wait for it to be read.

        Input can make a program do anything, so it is approved as a command is. For a process that can do more than
        the session now may, it counts as going past the sandbox. That is `DENIED` at once in a frozen session, and
        for a helper, which should then be started anew."""
        process: str
        """The id from `Activity::Started`."""
        text: str
        """The text. In a terminal, control characters are keys: U+0003 is Ctrl+C."""
        close: bool
        """Whether the input ends after it. A pipe is closed; a terminal gets Ctrl+D, and stays open."""

    class Resize(TypedDict, total=False):
        """Changes the size of a process's terminal."""
        process: str
        """The id from `Activity::Started`."""
        size: _c.processes.TerminalSize
        """The new size."""

    class Lease(TypedDict, total=False):
        """Streams one id, and stays open. When the caller drops the call or stops, every process that was
        started with that id is ended."""

    class Exit(TypedDict, total=False):
        """How a program ended."""
        code: int | None
        """Its exit code, unless a signal ended it."""
        signal: int | None
        """The signal that ended it."""
        timed_out: bool
        """Whether it ran out of time."""
        note: str | None
        """For the model: what the sandbox has undone or seems to have refused it, and how to ask for that."""

class prompt:
    """`prompt`: what the model is told before the messages."""
    class Prepare(TypedDict, total=False):
        """For loops, before each request: logs a `Setup` if it has changed."""

    class Section(TypedDict, total=False):
        """One section. A change costs the provider's cache, so keep clocks and counters out of it."""
        text: str | None
        """Its text. Without one, the entry is asked to `Render` before each request, unless its
        reply is cached or its filter rules it out."""
        opt_in: bool
        """Whether only a mode that names it has it."""

    class Render(TypedDict, total=False):
        """Asks a section for its text in the call's session. An empty one is left out."""

class sandbox:
    """`sandbox`: how far the provider of `files` and `processes` lets each session go without approval."""
    Level: TypeAlias = Literal["full-access", "workspace-write", "read-only"]
    """What may be changed. They are ordered by strictness, so the greater of two allows less."""

    class Current(TypedDict, total=False):
        """Asks for the session's limits."""

    class Limits(TypedDict, total=False):
        """A session's limits."""
        level: _c.sandbox.Level
        """What it may change."""
        offline: bool
        """Whether using the network goes past the sandbox."""

    class Choose(TypedDict, total=False):
        """Changes the session's level for later calls. Call it only when the user has said so."""
        level: _c.sandbox.Level
        """The new level."""

    class Explain(TypedDict, total=False):
        """Asks for a few lines that tell the user what is enforced in the session, and how."""

    class CheckRead(TypedDict, total=False):
        """Fails as denied if the file is hidden from the session's tools. It is for plugins
        that read a file themselves and show it to the model, where the agent could have made a link."""
        path: str
        """An absolute path."""

    class CheckWrite(TypedDict, total=False):
        """Fails as denied unless the session may change the path, after approval if that is
        needed. It is for plugins that change what `files` cannot: a link, a folder or a mode."""
        path: str
        """An absolute path. If it is a link, the link itself is meant."""

    class CheckWrites(TypedDict, total=False):
        """A `CheckWrite` for each of many paths. The fault names the first that is denied."""
        paths: builtins.list[str]
        """Absolute paths."""

    class ListHidden(TypedDict, total=False):
        """Asks what is hidden from the session's tools, for a plugin that reads too many files to check each."""

    class Hidden(TypedDict, total=False):
        """Real paths that exist. The nearest one above a path decides whether that is hidden."""
        paths: builtins.list[str]
        """The hidden files and folders."""
        exceptions: builtins.list[str]
        """Those within them that may be read."""

    class Frozen(TypedDict, total=False):
        """Asks why the call's session may change nothing, in words for the model. A fault freezes it too."""

    class Enclosure(TypedDict, total=False):
        """Where an enclosed session works. Its level still says whether it may change anything, and with full access
        nothing holds it."""
        folder: str
        """The only folder that it may change, but for `temp` and package caches. It has the session's folder in it. It
        may lie in one of dsh's own folders, the rest of which stays hidden."""
        temp: str
        """Its temp folder, in the place of the shared one. It may lie in one of dsh's own folders too."""
        hidden: builtins.list[str]
        """More files and folders that it cannot read."""
        sealed: bool
        """Whether nothing goes past the sandbox, whoever would approve it."""

class sessions:
    """`sessions`: where logs are stored. Only `agents` adds to a session that exists.

    A store keeps each event's JSON as it was given, so that it loses nothing that it does not know.
    It never reads or compares events: it counts them, gives back the last, and appends only at the
    end. From that, `agents` tells what a store lacks, and whether it has another history.

    `search` and `describe` are optional. Front ends go through `archive`, which also has
    the sessions of earlier stores, and builds forks, imports and a search on the other methods."""
    RawEvent: TypeAlias = Any
    """An `Event` as JSON."""

    class Open(TypedDict, total=False):
        """Makes this process the session's one writer. Opening it again is harmless."""
        session: str
        """The session's id."""
        create: bool
        """Whether to create it, empty, if it does not exist."""

    class Opened(TypedDict, total=False):
        """The state of an opened session."""
        events: int
        """How many events it has."""
        last: _c.sessions.RawEvent | None
        """The last of them."""
        bytes: int | None
        """Their size, if the store knows it."""

    Append = TypedDict("Append", {"session": str, "from": int, "events": builtins.list[_c.sessions.RawEvent], "sync": bool, "updated": int | None}, total=False)
    """Adds events, all or none. By the reply they survive the process, and within a second the machine.

    An overlap or a gap is a `CONFLICT`. A caller that is unsure of an earlier call opens again.
    A crash may keep only the first few events, but never of a session's first append."""

    class Close(TypedDict, total=False):
        """Syncs a session and gives up writing it."""
        session: str
        """The session's id."""

    class Read(TypedDict, total=False):
        """Streams a session's events in batches. It need not be open, and is not changed.

        At damage, it streams all that comes before, and then fails as `DAMAGED`."""
        session: str
        """The session's id."""

    class List(TypedDict, total=False):
        """Lists the sessions that have events, the one most recently written first.

        One that cannot be read is listed as such. If the fault is not that session's, as
        when descriptors have run out, the call fails."""

    class Delete(TypedDict, total=False):
        """Removes a session, even a damaged one. It fails as `LOCKED` while that is open, here or elsewhere."""
        session: str
        """The session's id."""

    class Search(TypedDict, total=False):
        """Finds the events in which users, models or tools said every word of a text, in any case, and as
        any part of a longer word. Hits are in the order of a `List`, and then of the events.

        A store need not have this method, so call `archive::search`."""
        text: str
        """The words, with white space between them. Without any, nothing is found."""
        cwd: str | None
        """The folder whose sessions to search; by default, all."""
        limit: int | None
        """The most hits; by default, any number."""
        per_session: int | None
        """The most hits of one session, likewise."""

    class Describe(TypedDict, total=False):
        """Asks a store where it keeps its sessions. It answers from its config, and opens nothing."""

    class Description(TypedDict, total=False):
        """What dsh notes of a store, in order to find its sessions after a swap. It has no secret."""
        location: str
        """Tells this storage from others of the same plugin, and is shown to users: a path, say."""
        shared: bool
        """Whether other people may read it."""
        volatile: bool
        """Whether its sessions end with the plugin."""
        rows: builtins.list[dict[str, Any]]
        """Rows that may open it again, each with `use` and `config`, to be tried in order. Without any, dsh notes
        the store's own row. A store that gives some has one writer among processes, and heeds `Append::updated`."""

    class Hit(TypedDict, total=False):
        """One event that a `Search` found."""
        session: str
        """Its session."""
        event: int
        """Its `seq`."""
        turn: int | None
        """Its turn."""
        type: str
        """Its type."""
        time: int
        """Its time."""
        snippet: str
        """The text around the first word, on one line."""

    class Summary(TypedDict, total=False):
        """One stored session."""
        id: str
        """Its id."""
        cwd: str
        """Its folder."""
        parent: str | None
        """The session that opened it."""
        branch: bool
        """Whether it is a branch of that session."""
        forked_from: str | None
        """The session that it is a copy of."""
        created: int
        """When it began, in milliseconds since 1970."""
        updated: int
        """When it was last written, likewise."""
        title: str | None
        """The name that the user gave it, or else the start of their first message. A store may leave this out."""
        problem: str | None
        """Why its start cannot be read. Its folder and its parent are then unknown."""
        store: str | None
        """The name of the earlier store that it is in. Only the `archive` sets this."""

class slash:
    """`slash`: the commands that a user types in a conversation, such as `/model`. Any front end offers
    all of them."""
    class SlashMeta(TypedDict, total=False):
        """What a command says about itself."""
        description: str
        """What it does, in one line."""
        usage: str
        """Its arguments as help shows them, such as `[NAME]`."""
        looks_only: bool
        """Whether it changes neither the session nor any file, and so may run during a turn."""
        looks_without_args: bool
        """Whether that holds when it has no arguments, as for a command that then only lists."""

    class Run(TypedDict, total=False):
        """Runs a command that the user has typed. No turn of the session is running, unless the command only looks."""
        args: str
        """All that follows the name, trimmed."""

    class Complete(TypedDict, total=False):
        """Asks what the argument that is being typed may be. A command need not have this method, and the
        context may have no session yet."""
        args: str
        """What has been typed after the name."""

    class Effect(TypedDict, total=False):
        """What a front end does after a command, in the order of these fields."""
        text: str
        """Plain text to show."""
        view: _c.view.ToolView | None
        """What to show in the place of `text`, where that can be done. The terminal pages a long one."""
        session: str | None
        """The session to go on with."""
        prompt: str | None
        """A message to run as a turn."""
        draft: str | None
        """Text to leave in the input, for the user to edit."""

class status:
    """`status`: a few words that every front end keeps in sight."""
    class Status(TypedDict, total=False):
        """What an item says."""
        text: str
        """A few words, as plain text. Front ends show the first 80 characters, on one line."""
        level: _c.status.Level
        """How much it should stand out."""

    Level: TypeAlias = Literal["warning", "info"]
    """How much a status item should stand out."""

class storage:
    """`storage`: a few keys and JSON values that a plugin keeps between runs."""
    Scope: TypeAlias = Literal["global", "workspace"]
    """Which of a row's keys a call is about."""

    class Get(TypedDict, total=False):
        """Asks for a key's value."""
        scope: _c.storage.Scope
        """The key's scope."""
        key: str
        """The key."""

    class Set(TypedDict, total=False):
        """Sets a key's value. Past a limit it fails as `too_large`, and changes nothing."""
        scope: _c.storage.Scope
        """The key's scope."""
        key: str
        """The key."""
        value: Any
        """Its value."""

    class Swap(TypedDict, total=False):
        """Sets a key's value only if it is still the expected one, and gives whether it was. With this, two processes
        can change one value and lose no update."""
        scope: _c.storage.Scope
        """The key's scope."""
        key: str
        """The key."""
        expected: Any
        """The value that it must have."""
        value: Any
        """Its new value."""

    class Delete(TypedDict, total=False):
        """Removes a key, and gives whether it had a value."""
        scope: _c.storage.Scope
        """The key's scope."""
        key: str
        """The key."""

    class List(TypedDict, total=False):
        """Asks for keys and their values, in the keys' order."""
        scope: _c.storage.Scope
        """The keys' scope."""
        prefix: str
        """What they begin with."""

    class Stored(TypedDict, total=False):
        """A key and its value."""
        key: str
        """The key."""
        value: Any
        """Its value."""

class subagents:
    """`subagents`: handing a task to another agent, and the providers that are such agents."""
    class Available(TypedDict, total=False):
        """Asks whether the call's session may have subagents, or is nested too deep."""

    class Delegate(TypedDict, total=False):
        """Runs a subagent to its end, as soon as there is room for one. Cancelling the call cancels it."""
        provider: str | None
        """The provider's name; by default, the first."""
        task: _c.subagents.Task
        """What it is to do."""
        worktree: bool
        """Whether it gets a git worktree of its own. Its answer then says where the work is."""

    class Provider(TypedDict, total=False):
        """What a provider says about itself."""
        description: str
        """What it is, in a few words for the model."""

    class Role(TypedDict, total=False):
        """The prompt, tools and model of a kind of subagent. It can only narrow what the parent has.

        A tool is named as dsh or Claude Code names it, in any case. A name may end in `*`, and `mcp__SERVER` stands
        for all of that server's tools."""
        prompt: str
        """Replaces the start of the system prompt, unless it is empty."""
        tools: builtins.list[str] | None
        """The only tools that it may have; by default, those of any subagent."""
        denied_tools: builtins.list[str]
        """The tools that it may not have."""
        model: str | None
        """A model, or an alias such as `sonnet`. It counts only if the subagent's route has it."""

    class Task(TypedDict, total=False):
        """A subagent's task. It is nested under the `parent` of the call's context."""
        description: str
        """A few words for the user."""
        role: _c.subagents.Role | None
        """What kind of agent it is to be. Only the provider `dsh` takes one."""
        prompt: str
        """What the subagent is told."""
        history: bool
        """Whether it begins with the conversation of the call's session. Only the provider `dsh` can do that."""
        overrides: _c.llm.Overrides
        """Its route or model, where the provider lets one be chosen."""

    class Report(TypedDict, total=False):
        """How a subagent's work ended."""
        result: _c.turn.TurnResult
        """Its outcome and its answer."""
        session: str | None
        """Its session, if it had one in dsh."""

    class SubagentStart(TypedDict, total=False):
        """`subagent.start`, in the parent's log: a nested session has been opened for the event that this is under."""
        session: str
        """The nested session."""
        description: str
        """A few words on its task, or its name."""
        branch: bool
        """Whether it is a branch, which changes none of this session's files unless it is adopted."""

class tools:
    """`tools`: what the model can call, and the checks and hooks around each call.

    A call's arguments are checked against the tool's schema; then come the `BeforeTool` hooks, the
    check again, the `Guards`, the tool, the cap on its output, and the `AfterTool` hooks."""
    class List(TypedDict, total=False):
        """Asks for the tools of the session's mode. Of two with one name, a scoped one wins, then an opt-in
        one, and then the earlier."""

    class ListFor(TypedDict, total=False):
        """The same as `List`, with a reply that is cached. Call `list`."""
        context: Any
        """The whole context to list them in. It is here because a tool's condition may read any key of it."""

    class Run(TypedDict, total=False):
        """Runs calls and logs one result for each, in their order. A failed call is a result, not a fault."""
        reply: int | None
        """The `seq` of the reply that made the calls. A tool that calls tools leaves this out."""
        calls: builtins.list[_c.content.ToolCall]
        """The calls."""
        max_parallel: int
        """How many neighbouring calls may run at once: read-only ones, or those of one
        concurrent tool. Others always run alone."""

    class Salvage(TypedDict, total=False):
        """For `agents`, as it ends the call's turn: asks what the calls that were cut short had streamed, and when they
        had waited."""

    class Waiting(TypedDict, total=False):
        """Says that the caller waits for the user, until it cancels this call. That time is not counted as the work of
        the tool calls on whose behalf it asks. `user::ask` does this."""

    class Fit(TypedDict, total=False):
        """Checks a value as a call's arguments are checked, and gives it with the conversions that lose nothing.
        The fault names the field."""
        schema: Any
        """A JSON Schema. Types, fields, choices, ranges, lengths and local references count; `pattern` and
        `format` do not."""
        value: Any
        """The value."""

    class Validate(TypedDict, total=False):
        """Asks for a value's first flaw, in words for a model. Unlike `Fit` it converts nothing, and fails if any part of
        the schema cannot be applied."""
        schema: Any
        """A JSON Schema that refers to no other document. It is read as draft 2020-12."""
        value: Any
        """The value."""

    class Partial(TypedDict, total=False):
        """The output of a call that has no result, after the cap and the `AfterTool` hooks."""
        call: int
        """The `seq` of its `tool.call`; 0 if it had not begun."""
        parent: int | None
        """The event that the call is nested under."""
        id: str
        """The call's id."""
        content: builtins.list[_c.content.Block]
        """What the model may read."""
        waits: builtins.list[_c.events.Wait]
        """When it waited for the user."""

    class ToolMeta(TypedDict, total=False):
        """What a tool says about itself. Its entry's name has 1 to 64 ASCII letters, digits, `_` or `-`."""
        description: str
        """What it does, for the model."""
        program_description: str | None
        """What it does for a program, if that differs."""
        parameters: Any
        """A JSON Schema of its arguments."""
        returns: Any | None
        """A JSON Schema of the `data` that a program gets."""
        read_only: bool
        """Whether it changes nothing."""
        opt_in: bool
        """Whether only a mode that names it offers it."""
        confined: bool
        """Whether all its changes go through `files` and `processes`, whose provider asks about them."""
        concurrent: bool
        """Whether neighbouring calls of it may run at once, although it is not read-only."""
        conditional: bool
        """Whether it is asked, before each request and call, if it is `Offered`."""
        filter_decides: bool
        """Whether its filter is its only condition, so that a caller who checks that need not ask."""
        searchable: bool
        """Whether it may be left for the model to find by search, when there are many such tools."""
        kind: _c.tools.ToolKind
        """What sort of thing it does."""
        view: _c.view.ToolView | None
        """How to show a call. In each text, `{NAME}` stands for the argument of that name."""

    ToolKind: TypeAlias = Literal["read", "search", "edit", "command", "program", "fetch", "question", "plan", "progress", "delegate", "other"]
    """What sort of thing a tool does. Front ends choose by this how to show a call, and never by its name."""

    class Offered(TypedDict, total=False):
        """Asks a conditional tool whether the call's session has it. A fault is a no.
        A change of the answer costs the provider's cache."""

    class Invoke(TypedDict, total=False):
        """Runs a tool. The text that it streams becomes the start of its result, and is capped as it comes.

        A tool that shortens a line marks the cut with `…`, by which hooks know a secret that was split."""
        arguments: Any
        """The checked arguments."""

    class Output(TypedDict, total=False):
        """What a tool gives back."""
        content: builtins.list[_c.content.Block]
        """What the model reads."""
        is_error: bool
        """Whether the call failed."""
        data: Any | None
        """A few facts for programs and front ends. They are logged, and the model does not read them."""
        view: _c.view.ToolView | None
        """What front ends show in the place of the text."""

    class Call(TypedDict, total=False):
        """A call that has not run yet."""
        id: str
        """Its id."""
        name: str
        """The tool."""
        arguments: Any
        """The arguments as they stand."""
        read_only: bool
        """Whether the tool says that it changes nothing."""
        confined: bool
        """Whether it says that it is confined."""

    class Before(TypedDict, total=False):
        """Shows a hook a call."""
        call: _c.tools.Call
        """The call."""

    class Verdict(TypedDict, total=False):
        """A hook's answer. The default changes nothing."""
        deny: str | None
        """Denies the call, with a reason for the model. No later hook is asked."""
        arguments: Any | None
        """Replaces the arguments."""

    class ConfirmFilter(TypedDict, total=False):
        """Asks a required row's guard for its filter, so that none is skipped while its row is down or
        on its way back with another policy. Without this method, it is shown every call."""

    class Guard(TypedDict, total=False):
        """Shows a guard a call."""
        call: _c.tools.Call
        """The call."""

    class Ruling(TypedDict, total=False):
        """A guard's answer. The default lets the call pass."""
        deny: str | None
        """Denies the call, with a reason for the model."""

    class Preview(TypedDict, total=False):
        """Shows a hook more of a running call's output."""
        call: _c.tools.Call
        """The call."""
        text: str
        """Whole lines, as the earlier hooks left them."""

    class After(TypedDict, total=False):
        """Shows a hook what a tool gave."""
        call: _c.tools.Call
        """The call."""
        output: _c.tools.Output
        """The output as it stands."""
        duration_ms: int
        """How long the tool ran, without the waits for the user."""

class turn:
    """`loop`: drives one turn.

    `agents` logs the turn's start, its first message and its end, and gives a result to every call
    that is left without one. `prompt`, `llm` and `tools` log their own work and run their hooks. So
    a loop only decides what happens next."""
    class Turn(TypedDict, total=False):
        """Runs the turn of the call's context. A fault fails the turn."""

    class LoopChoice(TypedDict, total=False):
        """`loop.choice`: the loop of a session, and of the sessions that are nested in it and choose none."""
        name: str
        """The name of a loop's plugin, such as `loop-reflect`, or the id of a row that has one."""
        inherited: bool
        """Whether it only records the choice of a session around this one. It counts while that one is not open."""

    class Perform(TypedDict, total=False):
        """Drives the turn of the call's context. A fault fails the turn."""

    class TurnResult(TypedDict, total=False):
        """How a turn ended."""
        outcome: _c.events.Outcome
        """The outcome."""
        answer: str
        """The model's answer, or as much of it as there is."""
        reason: str | None
        """Why it ended, unless it is done."""

    class Begin(TypedDict, total=False):
        """Shows a hook the turn of the call's context, before the loop has it."""

    class Ending(TypedDict, total=False):
        """Shows a hook how the turn of the call's context is about to end."""
        result: _c.turn.TurnResult
        """What the loop gave."""
        round: int
        """0 for a turn that somebody started, 1 for its sequel, and so on."""
        continues: bool
        """Whether an earlier hook has asked for a sequel."""

    class Sequel(TypedDict, total=False):
        """A hook's answer. The default lets the work end. Nothing else bounds sequels, so each hook must."""
        message: _c.events.UserMessage | None
        """Starts another turn at once, ahead of the queued ones, with the messages of all hooks."""

class user:
    """`user`: asking the person at a front end, for an approval or an answer."""
    class Ask(TypedDict, total=False):
        """A question. Its texts may come from a model, so a front end shows them as text and leaves none out."""
        title: str
        """The question itself."""
        details: builtins.list[_c.user.Detail]
        """What it is about."""
        choices: builtins.list[_c.user.Choice]
        """The answers on offer."""
        multiple: bool
        """Whether several may be chosen."""
        free_text: bool
        """Whether the user may answer in their own words. To an approval, those are a no with a note."""
        approval: bool
        """Whether it is an approval. Its choices are then among `ONCE`, `ALWAYS` and `NO`, and nothing
        that was typed before it was shown may answer it."""

    class Detail(TypedDict, total=False):
        """Something to show with a question."""
        kind: _c.user.DetailKind
        """How to show it."""
        text: str
        """The text."""

    DetailKind: TypeAlias = Literal["command", "diff", "markdown", "text"]
    """How a `Detail` is shown."""

    class Choice(TypedDict, total=False):
        """One thing that a user can pick."""
        value: str
        """What an answer or a completion gives."""
        description: str
        """What it means."""

    class Answer(TypedDict, total=False):
        """What the user said. The default is that they dismissed the question."""
        chosen: builtins.list[str]
        """The values of their choices."""
        text: str | None
        """Their own words."""

class view:
    """How a tool wants its call or its result to be shown. The model never reads this."""
    class ToolView(TypedDict, total=False):
        """What front ends show in the place of a call's arguments, or of a result's text. All of it is plain text,
        except in a Markdown part."""
        title: str
        """One line. A call's follows the tool's name, and a result's heads its parts."""
        parts: builtins.list[_c.view.ViewPart]
        """What is below that."""

    class TextViewPart(TypedDict, total=False):
        """Plain text."""
        type: Required[Literal["text"]]
        text: Required[str]
        """The text."""

    class MarkdownViewPart(TypedDict, total=False):
        """Markdown, which is shown as a model's reply is."""
        type: Required[Literal["markdown"]]
        text: Required[str]
        """Its source."""

    class CodeViewPart(TypedDict, total=False):
        """Source code."""
        type: Required[Literal["code"]]
        text: Required[str]
        """The code."""
        language: str
        """Such as `rust`."""

    class DiffViewPart(TypedDict, total=False):
        """A change of one file."""
        type: Required[Literal["diff"]]
        text: Required[str]
        """A unified diff."""
        path: str
        """The file, absolute or from the session's folder."""

    class FieldsViewPart(TypedDict, total=False):
        """Names, each with its value."""
        type: Required[Literal["fields"]]
        fields: Required[builtins.list[_c.view.Field]]
        """The fields, in order."""

    class TableViewPart(TypedDict, total=False):
        """A table."""
        type: Required[Literal["table"]]
        columns: Required[builtins.list[str]]
        """The headings."""
        rows: Required[builtins.list[builtins.list[str]]]
        """The cells of each row."""

    class UnknownViewPart(TypedDict, total=False):
        """A kind from a later version. Skip it."""
        type: Required[Literal["unknown"]]

    ViewPart: TypeAlias = _c.view.TextViewPart | _c.view.MarkdownViewPart | _c.view.CodeViewPart | _c.view.DiffViewPart | _c.view.FieldsViewPart | _c.view.TableViewPart | _c.view.UnknownViewPart
    """One part of a view."""

    class Field(TypedDict, total=False):
        """A name and its value."""
        name: str
        """The name."""
        value: str
        """The value."""

class web:
    """`web.search`: the back ends of the `web_search` tool."""
    class Search(TypedDict, total=False):
        """Searches the web once."""
        query: str
        """What to look for."""
        limit: int
        """The most pages wanted; by default, 10."""

    class Found(TypedDict, total=False):
        """One page. The best comes first."""
        url: str
        """Its address."""
        title: str
        """Its title."""
        snippet: str
        """Some of its text."""
        published: str | None
        """Its date or age, in the engine's words."""

class worktrees:
    """`worktrees`: a git worktree of its own for a session or a subagent."""
    class Create(TypedDict, total=False):
        """Makes a worktree on a new branch, from the commit that is checked out."""

    class Worktree(TypedDict, total=False):
        """A worktree that `Create` made."""
        top: str
        """Its top folder."""
        cwd: str
        """Where to work in it: the counterpart of the call's folder."""
        branch: str
        """Its branch."""

    class Release(TypedDict, total=False):
        """Removes a worktree and its branch, unless anything would be lost."""
        worktree: _c.worktrees.Worktree
        """The worktree."""

    class Released(TypedDict, total=False):
        """What has become of a worktree."""
        kept: str | None
        """If it stays, a sentence that says why, and where the work is."""

class _HostService:
    """The host: its registry and its lifecycle."""
    def list(self, request: _c.control.List = ..., /) -> Call[builtins.list[_c.control.Listed], Never]: ...
    def watch(self, request: _c.control.Watch = ..., /) -> Call[None, Never]: ...
    def caller(self, request: _c.control.Caller = ..., /) -> Call[_c.control.Identity, Never]: ...
    def secrets(self, request: _c.control.Secrets = ..., /) -> Call[_c.control.SecretList, Never]: ...
    def missing(self, request: _c.control.Missing = ..., /) -> Call[builtins.list[str], Never]: ...
    def trusted(self, request: _c.control.Trusted = ..., /) -> Call[str | None, Never]: ...
    def compare(self, request: _c.control.Compare = ..., /) -> Call[_c.control.Difference, Never]: ...
    def untrusted(self, request: _c.control.Untrusted = ..., /) -> Call[builtins.list[_c.control.UntrustedFolder], Never]: ...
    def review(self, request: _c.control.Review = ..., /) -> Call[_c.control.TrustOffer, Never]: ...
    def trust(self, request: _c.control.Trust = ..., /) -> Call[None, Never]: ...
    def invoked(self, request: _c.control.Invoked = ..., /) -> Call[_c.control.Invocation, Never]: ...
    def composed(self, request: _c.control.Composed = ..., /) -> Call[_c.control.Composition, Never]: ...
    def providers(self, request: _c.control.Providers = ..., /) -> Call[builtins.list[_c.control.Provider], Never]: ...
    def confinement(self, request: _c.control.Confinement = ..., /) -> Call[str, Never]: ...
    def inspect(self, request: _c.control.Inspect = ..., /) -> Call[_c.control.Inspection, Never]: ...
    def dump(self, request: _c.control.Dump = ..., /) -> Call[Any, Never]: ...
    def schema(self, request: _c.control.Schema = ..., /) -> Call[Any, Never]: ...
    def propose(self, request: _c.control.Propose = ..., /) -> Call[_c.control.Proposal, Never]: ...
    def preview(self, request: _c.control.Preview = ..., /) -> Call[_c.control.Effect, Never]: ...
    def written(self, request: _c.control.Written = ..., /) -> Call[Any, Never]: ...
    def mount(self, request: _c.control.Mount = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def unmount(self, request: _c.control.Unmount = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def restart(self, request: _c.control.Restart = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def revert(self, request: _c.control.Revert = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def reload(self, request: _c.control.Reload = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def survey(self, request: _c.control.Survey = ..., /) -> Call[_c.control.Ticket, Never]: ...
    def describe(self, request: _c.control.Describe = ..., /) -> Call[builtins.list[_c.manifest.Manifest], Never]: ...
    def check(self, request: _c.control.Check = ..., /) -> Call[_c.control.CheckReport, Never]: ...
    def wait(self, request: _c.control.Wait = ..., /) -> Call[None, Never]: ...
    def provide(self, *, list: _Handler[_c.control.List, builtins.list[_c.control.Listed], Never] = ..., watch: _Handler[_c.control.Watch, None, Never] = ..., caller: _Handler[_c.control.Caller, _c.control.Identity, Never] = ..., secrets: _Handler[_c.control.Secrets, _c.control.SecretList, Never] = ..., missing: _Handler[_c.control.Missing, builtins.list[str], Never] = ..., trusted: _Handler[_c.control.Trusted, str | None, Never] = ..., compare: _Handler[_c.control.Compare, _c.control.Difference, Never] = ..., untrusted: _Handler[_c.control.Untrusted, builtins.list[_c.control.UntrustedFolder], Never] = ..., review: _Handler[_c.control.Review, _c.control.TrustOffer, Never] = ..., trust: _Handler[_c.control.Trust, None, Never] = ..., invoked: _Handler[_c.control.Invoked, _c.control.Invocation, Never] = ..., composed: _Handler[_c.control.Composed, _c.control.Composition, Never] = ..., providers: _Handler[_c.control.Providers, builtins.list[_c.control.Provider], Never] = ..., confinement: _Handler[_c.control.Confinement, str, Never] = ..., inspect: _Handler[_c.control.Inspect, _c.control.Inspection, Never] = ..., dump: _Handler[_c.control.Dump, Any, Never] = ..., schema: _Handler[_c.control.Schema, Any, Never] = ..., propose: _Handler[_c.control.Propose, _c.control.Proposal, Never] = ..., preview: _Handler[_c.control.Preview, _c.control.Effect, Never] = ..., written: _Handler[_c.control.Written, Any, Never] = ..., mount: _Handler[_c.control.Mount, _c.control.Ticket, Never] = ..., unmount: _Handler[_c.control.Unmount, _c.control.Ticket, Never] = ..., restart: _Handler[_c.control.Restart, _c.control.Ticket, Never] = ..., revert: _Handler[_c.control.Revert, _c.control.Ticket, Never] = ..., reload: _Handler[_c.control.Reload, _c.control.Ticket, Never] = ..., survey: _Handler[_c.control.Survey, _c.control.Ticket, Never] = ..., describe: _Handler[_c.control.Describe, builtins.list[_c.manifest.Manifest], Never] = ..., check: _Handler[_c.control.Check, _c.control.CheckReport, Never] = ..., wait: _Handler[_c.control.Wait, None, Never] = ...) -> Registration: ...

class _CommandEntry(Listed[None]):
    def main(self, request: _c.control.Main = ..., /) -> Call[int, Never]: ...
    def signal(self, request: _c.control.Signal = ..., /) -> Call[None, Never]: ...

class _CommandPoint:
    """A row with a `command` adds one entry here. It alone may use stdin and stdout."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, main: _Handler[_c.control.Main, int, Never] = ..., signal: _Handler[_c.control.Signal, None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_CommandEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ServiceEntry(Listed[None]): ...

class _ServicePoint:
    """The services that are up. Watch this to learn when a followed one goes or comes back."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_ServiceEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _RowEntry(Listed[None]): ...

class _RowPoint:
    """Has no entries. Watch this to learn when a row's `State` or the profile changes."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_RowEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ExposedEntry(Listed[None]): ...

class _ExposedPoint:
    """Folders, as the entries' names, whose layers and libraries are not reloaded on sight."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_ExposedEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _AgentsService:
    """The open sessions and their turns. A session runs one turn at a time."""
    def create(self, request: _c.agents.Create = ..., /) -> Call[_c.agents.Opened, Never]: ...
    def resume(self, request: _c.agents.Resume = ..., /) -> Call[_c.agents.Opened, Never]: ...
    def prepare(self, request: _c.agents.Prepare = ..., /) -> Call[_c.agents.Prepared, Never]: ...
    def run(self, request: _c.agents.Run = ..., /) -> Call[_c.turn.TurnResult, Never]: ...
    def steer(self, request: _c.agents.Steer = ..., /) -> Call[None, Never]: ...
    def inject(self, request: _c.agents.Inject = ..., /) -> Call[None, Never]: ...
    def withdraw(self, request: _c.agents.Withdraw = ..., /) -> Call[bool, Never]: ...
    def cancel(self, request: _c.agents.Cancel = ..., /) -> Call[None, Never]: ...
    def halt(self, request: _c.agents.Halt = ..., /) -> Call[None, Never]: ...
    def when_idle(self, request: _c.agents.WhenIdle = ..., /) -> Call[None, Never]: ...
    def when_cancelled(self, request: _c.agents.WhenCancelled = ..., /) -> Call[None, Never]: ...
    def clear(self, request: _c.agents.Clear = ..., /) -> Call[None, Never]: ...
    def close(self, request: _c.agents.Close = ..., /) -> Call[None, Never]: ...
    def admit(self, request: _c.agents.Admit = ..., /) -> Call[_c.agents.Admitted, Never]: ...
    def act(self, request: _c.agents.Act = ..., /) -> Call[_c.turn.TurnResult, Never]: ...
    def merge(self, request: _c.agents.Merge = ..., /) -> Call[None, Never]: ...
    def loops(self, request: _c.agents.ListLoops = ..., /) -> Call[_c.agents.Loops, Never]: ...
    def choose_loop(self, request: _c.agents.ChooseLoop = ..., /) -> Call[None, Never]: ...
    def provide(self, *, create: _Handler[_c.agents.Create, _c.agents.Opened, Never] = ..., resume: _Handler[_c.agents.Resume, _c.agents.Opened, Never] = ..., prepare: _Handler[_c.agents.Prepare, _c.agents.Prepared, Never] = ..., run: _Handler[_c.agents.Run, _c.turn.TurnResult, Never] = ..., steer: _Handler[_c.agents.Steer, None, Never] = ..., inject: _Handler[_c.agents.Inject, None, Never] = ..., withdraw: _Handler[_c.agents.Withdraw, bool, Never] = ..., cancel: _Handler[_c.agents.Cancel, None, Never] = ..., halt: _Handler[_c.agents.Halt, None, Never] = ..., when_idle: _Handler[_c.agents.WhenIdle, None, Never] = ..., when_cancelled: _Handler[_c.agents.WhenCancelled, None, Never] = ..., clear: _Handler[_c.agents.Clear, None, Never] = ..., close: _Handler[_c.agents.Close, None, Never] = ..., admit: _Handler[_c.agents.Admit, _c.agents.Admitted, Never] = ..., act: _Handler[_c.agents.Act, _c.turn.TurnResult, Never] = ..., merge: _Handler[_c.agents.Merge, None, Never] = ..., loops: _Handler[_c.agents.ListLoops, _c.agents.Loops, Never] = ..., choose_loop: _Handler[_c.agents.ChooseLoop, None, Never] = ...) -> Registration: ...

class _SessionOpenEntry(Listed[_c.agents.OpenSession]): ...

class _SessionOpenPoint:
    """The open sessions, each an entry named by its id. Watch it to learn of one that opens or closes."""
    def add(self, name: str, meta: _c.agents.OpenSession = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_SessionOpenEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _SessionRunningEntry(Listed[None]): ...

class _SessionRunningPoint:
    """The sessions that are in a turn or its sequels, each an entry named by its id."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_SessionRunningEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _SessionHeldEntry(Listed[None]): ...

class _SessionHeldPoint:
    """The sessions that a plugin needs open between turns, each an entry named by its id. Servers such as
    `dsh web` close a session that is idle, unless it or a session nested in it has an entry here."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_SessionHeldEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ApprovalService:
    """Decides for the call's session."""
    def oversees(self, request: _c.approval.Oversees = ..., /) -> Call[bool, Never]: ...
    def attended(self, request: _c.approval.Attended = ..., /) -> Call[bool, Never]: ...
    def decide(self, request: _c.approval.Decide = ..., /) -> Call[_c.approval.Decision, Never]: ...
    def presets(self, request: _c.approval.Presets = ..., /) -> Call[builtins.list[_c.approval.Preset], Never]: ...
    def choose(self, request: _c.approval.Choose = ..., /) -> Call[None, Never]: ...
    def provide(self, *, oversees: _Handler[_c.approval.Oversees, bool, Never] = ..., attended: _Handler[_c.approval.Attended, bool, Never] = ..., decide: _Handler[_c.approval.Decide, _c.approval.Decision, Never] = ..., presets: _Handler[_c.approval.Presets, builtins.list[_c.approval.Preset], Never] = ..., choose: _Handler[_c.approval.Choose, None, Never] = ...) -> Registration: ...

class _ArchiveService:
    """The sessions of every store that this user has had."""
    def list(self, request: _c.archive.ListAll = ..., /) -> Call[builtins.list[_c.sessions.Summary], Never]: ...
    def stores(self, request: _c.archive.Stores = ..., /) -> Call[builtins.list[_c.archive.Store], Never]: ...
    def locate(self, request: _c.archive.Locate = ..., /) -> Call[_c.archive.Store, Never]: ...
    def discard(self, request: _c.archive.Discard = ..., /) -> Call[builtins.list[str], Never]: ...
    def migrate(self, request: _c.archive.Migrate = ..., /) -> Call[None, _c.archive.Migrated]: ...
    def remember(self, request: _c.archive.Remember = ..., /) -> Call[None, Never]: ...
    def forget(self, request: _c.archive.Forget = ..., /) -> Call[None, Never]: ...
    def stage(self, request: _c.archive.Stage = ..., /) -> Call[None, Never]: ...
    def search(self, request: _c.archive.SearchAll = ..., /) -> Call[builtins.list[_c.sessions.Hit], Never]: ...
    def fork(self, request: _c.archive.ForkSession = ..., /) -> Call[_c.archive.Fork, Never]: ...
    def import_(self, request: _c.archive.Import = ..., /) -> Call[str, Never]: ...
    def provide(self, *, list: _Handler[_c.archive.ListAll, builtins.list[_c.sessions.Summary], Never] = ..., stores: _Handler[_c.archive.Stores, builtins.list[_c.archive.Store], Never] = ..., locate: _Handler[_c.archive.Locate, _c.archive.Store, Never] = ..., discard: _Handler[_c.archive.Discard, builtins.list[str], Never] = ..., migrate: _Handler[_c.archive.Migrate, None, _c.archive.Migrated] = ..., remember: _Handler[_c.archive.Remember, None, Never] = ..., forget: _Handler[_c.archive.Forget, None, Never] = ..., stage: _Handler[_c.archive.Stage, None, Never] = ..., search: _Handler[_c.archive.SearchAll, builtins.list[_c.sessions.Hit], Never] = ..., fork: _Handler[_c.archive.ForkSession, _c.archive.Fork, Never] = ..., import_: _Handler[_c.archive.Import, str, Never] = ...) -> Registration: ...

class _BranchesService:
    """The branches of the call's session. They run side by side."""
    def open(self, request: _c.branches.Open = ..., /) -> Call[_c.branches.Branch, Never]: ...
    def run(self, request: _c.branches.Run = ..., /) -> Call[_c.turn.TurnResult, Never]: ...
    def exec(self, request: _c.branches.Exec = ..., /) -> Call[_c.branches.Executed, Never]: ...
    def diff(self, request: _c.branches.Diff = ..., /) -> Call[_c.branches.Difference, Never]: ...
    def adopt(self, request: _c.branches.Adopt = ..., /) -> Call[_c.branches.Adopted, Never]: ...
    def discard(self, request: _c.branches.Discard = ..., /) -> Call[None, Never]: ...
    def provide(self, *, open: _Handler[_c.branches.Open, _c.branches.Branch, Never] = ..., run: _Handler[_c.branches.Run, _c.turn.TurnResult, Never] = ..., exec: _Handler[_c.branches.Exec, _c.branches.Executed, Never] = ..., diff: _Handler[_c.branches.Diff, _c.branches.Difference, Never] = ..., adopt: _Handler[_c.branches.Adopt, _c.branches.Adopted, Never] = ..., discard: _Handler[_c.branches.Discard, None, Never] = ...) -> Registration: ...

class _ChangesService:
    """The changes of the call's session. Files that the sandbox hides are left out."""
    def list(self, request: _c.changes.List = ..., /) -> Call[_c.changes.Listing, Never]: ...
    def diff(self, request: _c.changes.Diff = ..., /) -> Call[_c.changes.FileDiff, Never]: ...
    def revert(self, request: _c.changes.Revert = ..., /) -> Call[None, Never]: ...
    def provide(self, *, list: _Handler[_c.changes.List, _c.changes.Listing, Never] = ..., diff: _Handler[_c.changes.Diff, _c.changes.FileDiff, Never] = ..., revert: _Handler[_c.changes.Revert, None, Never] = ...) -> Registration: ...

class _SessionCleanupEntry(Listed[_c.cleanup.Cleaner]):
    def references(self, request: _c.cleanup.References = ..., /) -> Call[builtins.list[str], Never]: ...
    def clean(self, request: _c.cleanup.Clean = ..., /) -> Call[None, Never]: ...

class _SessionCleanupPoint:
    """Removes what a plugin has kept for deleted sessions."""
    def add(self, name: str, meta: _c.cleanup.Cleaner = ..., /, *, priority: int = 0, scope: str | None = None, references: _Handler[_c.cleanup.References, builtins.list[str], Never] = ..., clean: _Handler[_c.cleanup.Clean, None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_SessionCleanupEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _InputCompleteEntry(Listed[_c.completion.Completer]):
    def complete(self, request: _c.completion.Complete = ..., /) -> Call[_c.completion.Completions, Never]: ...

class _InputCompletePoint:
    """The sources of completions. Calls have a folder in their context, and the session if there is one yet.
    One that fails, or takes more than two seconds, offers nothing."""
    def add(self, name: str, meta: _c.completion.Completer = ..., /, *, priority: int = 0, scope: str | None = None, complete: _Handler[_c.completion.Complete, _c.completion.Completions, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_InputCompleteEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _DoctorCheckEntry(Listed[None]):
    def examine(self, request: _c.doctor.Examine = ..., /) -> Call[builtins.list[_c.doctor.Diagnosis], Never]: ...

class _DoctorCheckPoint:
    """Checks of the user's set-up. An entry's name is the subject that its findings are shown under."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, examine: _Handler[_c.doctor.Examine, builtins.list[_c.doctor.Diagnosis], Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_DoctorCheckEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _EngineService:
    """Runs programs, each in a world of its own with the language, `console` and timers."""
    def run(self, request: _c.engine.Run = ..., /) -> Call[Any, _c.engine.Step]: ...
    def answer(self, request: _c.engine.Answer = ..., /) -> Call[None, Never]: ...
    def check(self, request: _c.engine.Check = ..., /) -> Call[None, Never]: ...
    def provide(self, *, run: _Handler[_c.engine.Run, Any, _c.engine.Step] = ..., answer: _Handler[_c.engine.Answer, None, Never] = ..., check: _Handler[_c.engine.Check, None, Never] = ...) -> Registration: ...

class _ScriptJournalEntry(Listed[None]):
    def read(self, request: _c.engine.ReadJournal = ..., /) -> Call[builtins.list[str], Never]: ...

class _ScriptJournalPoint:
    """The logs of the script plugins that are on trial in creator mode, so that the model can debug them."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, read: _Handler[_c.engine.ReadJournal, builtins.list[str], Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ScriptJournalEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _FilesService:
    """Reads, writes and searches files."""
    def read(self, request: _c.files.Read = ..., /) -> Call[_c.files.Version, _c.files.Data]: ...
    def stat(self, request: _c.files.Stat = ..., /) -> Call[_c.files.Status, Never]: ...
    def write(self, request: _c.files.Write = ..., /) -> Call[_c.files.Written, Never]: ...
    def remove(self, request: _c.files.Remove = ..., /) -> Call[None, Never]: ...
    def glob(self, request: _c.files.Glob = ..., /) -> Call[_c.files.Found, Never]: ...
    def grep(self, request: _c.files.Grep = ..., /) -> Call[_c.files.Matches, Never]: ...
    def list(self, request: _c.files.ListFolder = ..., /) -> Call[_c.files.Folder, Never]: ...
    def provide(self, *, read: _Handler[_c.files.Read, _c.files.Version, _c.files.Data] = ..., stat: _Handler[_c.files.Stat, _c.files.Status, Never] = ..., write: _Handler[_c.files.Write, _c.files.Written, Never] = ..., remove: _Handler[_c.files.Remove, None, Never] = ..., glob: _Handler[_c.files.Glob, _c.files.Found, Never] = ..., grep: _Handler[_c.files.Grep, _c.files.Matches, Never] = ..., list: _Handler[_c.files.ListFolder, _c.files.Folder, Never] = ...) -> Registration: ...

class _FileHookEntry(Listed[None]):
    def changing(self, request: _c.files.Changing = ..., /) -> Call[None, Never]: ...
    def changed(self, request: _c.files.Changed = ..., /) -> Call[None, Never]: ...
    def changing_many(self, request: _c.files.ChangingMany = ..., /) -> Call[None, Never]: ...
    def changed_many(self, request: _c.files.ChangedMany = ..., /) -> Call[None, Never]: ...

class _FileHookPoint:
    """Hooks that the provider of `files` calls around each write and removal that it allows, in the
    caller's context. One that fails is skipped, but stops the change if its row is required."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, changing: _Handler[_c.files.Changing, None, Never] = ..., changed: _Handler[_c.files.Changed, None, Never] = ..., changing_many: _Handler[_c.files.ChangingMany, None, Never] = ..., changed_many: _Handler[_c.files.ChangedMany, None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_FileHookEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _HttpRouteEntry(Listed[None]):
    def handle(self, request: _c.http.Request = ..., /) -> Call[_c.http.Response, _c.http.Response]: ...

class _HttpRoutePoint:
    """An entry `NAME` answers `/api/x/NAME` and all below it. The server has checked the request's
    host, origin, token and size. Under `/api/sessions/ID/x/NAME` the call has that session's context, and
    under `/api/folder/x/NAME?cwd=` that folder's."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, handle: _Handler[_c.http.Request, _c.http.Response, _c.http.Response] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_HttpRouteEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _HttpPublicEntry(Listed[None]):
    def handle(self, request: _c.http.PublicRequest = ..., /) -> Call[_c.http.Response, _c.http.Response]: ...

class _HttpPublicPoint:
    """An entry `NAME` answers `/public/NAME` and all below it **without the token**, as a webhook must. So it has
    to authenticate each request itself. The server has checked the request's host, origin and size."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, handle: _Handler[_c.http.PublicRequest, _c.http.Response, _c.http.Response] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_HttpPublicEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _HttpPanelEntry(Listed[_c.http.Panel]):
    def script(self, request: _c.http.Script = ..., /) -> Call[str, Never]: ...

class _HttpPanelPoint:
    """The views that plugins add to the page, each at `/panels/NAME`."""
    def add(self, name: str, meta: _c.http.Panel = ..., /, *, priority: int = 0, scope: str | None = None, script: _Handler[_c.http.Script, str, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_HttpPanelEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _HttpSlotEntry(Listed[_c.http.Slot]):
    def source(self, request: _c.http.Source = ..., /) -> Call[_c.http.SlotSource, Never]: ...

class _HttpSlotPoint:
    """What plugins put into the page's own views. An entry that is scoped to a session is not shown."""
    def add(self, name: str, meta: _c.http.Slot = ..., /, *, priority: int = 0, scope: str | None = None, source: _Handler[_c.http.Source, _c.http.SlotSource, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_HttpSlotEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ImagesService:
    """Scales images. Without it, one past 3,750,000 bytes is left out, and the others stay as they are."""
    def scale(self, request: _c.images.Scale = ..., /) -> Call[_c.images.Scaled | None, Never]: ...
    def provide(self, *, scale: _Handler[_c.images.Scale, _c.images.Scaled | None, Never] = ...) -> Registration: ...

class _InputBeforeEntry(Listed[_c.input.InputHook]):
    def before(self, request: _c.input.Input = ..., /) -> Call[_c.input.Verdict, Never]: ...

class _InputBeforePoint:
    """The hooks. Each sees the message as the earlier ones left it, with the session and its folder in the
    context. One that fails is skipped, but refuses the message if its row is required."""
    def add(self, name: str, meta: _c.input.InputHook = ..., /, *, priority: int = 0, scope: str | None = None, before: _Handler[_c.input.Input, _c.input.Verdict, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_InputBeforeEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _JobEntry(Listed[_c.jobs.RunningJob]):
    def stop(self, request: _c.jobs.Stop = ..., /) -> Call[None, Never]: ...
    def output(self, request: _c.jobs.LatestOutput = ..., /) -> Call[str, Never]: ...

class _JobPoint:
    """The running jobs, each scoped to its session. An entry's name is its kind and its number, as in `subagent 2`."""
    def add(self, name: str, meta: _c.jobs.RunningJob = ..., /, *, priority: int = 0, scope: str | None = None, stop: _Handler[_c.jobs.Stop, None, Never] = ..., output: _Handler[_c.jobs.LatestOutput, str, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_JobEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LimitsMeterEntry(Listed[None]):
    def check(self, request: _c.limits.CheckBudget = ..., /) -> Call[str | None, Never]: ...
    def charge(self, request: _c.limits.Charge = ..., /) -> Call[None, Never]: ...
    def when_out_of_time(self, request: _c.limits.WhenOutOfTime = ..., /) -> Call[str, Never]: ...

class _LimitsMeterPoint:
    """The plugins that limit a turn's tokens, cost or time. Each call is about the turn of its context."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, check: _Handler[_c.limits.CheckBudget, str | None, Never] = ..., charge: _Handler[_c.limits.Charge, None, Never] = ..., when_out_of_time: _Handler[_c.limits.WhenOutOfTime, str, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_LimitsMeterEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LlmService:
    """Chooses a route, runs the hooks, calls the adapter, and logs each attempt."""
    def generate(self, request: _c.llm.Generate = ..., /) -> Call[_c.llm.Generated, Never]: ...
    def resolve(self, request: _c.llm.Resolve = ..., /) -> Call[_c.llm.Route, Never]: ...
    def list(self, request: _c.llm.List = ..., /) -> Call[builtins.list[_c.llm.Offer], Never]: ...
    def choose(self, request: _c.llm.Choose = ..., /) -> Call[_c.llm.Route, Never]: ...
    def recall(self, request: _c.llm.Recall = ..., /) -> Call[str, Never]: ...
    def models(self, request: _c.llm.Models = ..., /) -> Call[builtins.list[_c.llm.ModelInfo], Never]: ...
    def provide(self, *, generate: _Handler[_c.llm.Generate, _c.llm.Generated, Never] = ..., resolve: _Handler[_c.llm.Resolve, _c.llm.Route, Never] = ..., list: _Handler[_c.llm.List, builtins.list[_c.llm.Offer], Never] = ..., choose: _Handler[_c.llm.Choose, _c.llm.Route, Never] = ..., recall: _Handler[_c.llm.Recall, str, Never] = ..., models: _Handler[_c.llm.Models, builtins.list[_c.llm.ModelInfo], Never] = ...) -> Registration: ...

class _LlmAdapterEntry(Listed[_c.llm.Adapter]):
    def check(self, request: _c.llm.Check = ..., /) -> Call[_c.llm.Route, Never]: ...
    def probe(self, request: _c.llm.Probe = ..., /) -> Call[_c.llm.Route, Never]: ...
    def complete(self, request: _c.llm.Complete = ..., /) -> Call[_c.llm.Completion, builtins.list[_c.llm.Delta]]: ...
    def render(self, request: _c.llm.Render = ..., /) -> Call[str, Never]: ...
    def models(self, request: _c.llm.ListModels = ..., /) -> Call[builtins.list[_c.llm.ModelInfo], Never]: ...

class _LlmAdapterPoint:
    """The adapters. An entry's name is what `--adapter` takes."""
    def add(self, name: str, meta: _c.llm.Adapter = ..., /, *, priority: int = 0, scope: str | None = None, check: _Handler[_c.llm.Check, _c.llm.Route, Never] = ..., probe: _Handler[_c.llm.Probe, _c.llm.Route, Never] = ..., complete: _Handler[_c.llm.Complete, _c.llm.Completion, builtins.list[_c.llm.Delta]] = ..., render: _Handler[_c.llm.Render, str, Never] = ..., models: _Handler[_c.llm.ListModels, builtins.list[_c.llm.ModelInfo], Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_LlmAdapterEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LlmBeforeEntry(Listed[None]):
    def before(self, request: _c.llm.Pending = ..., /) -> Call[_c.llm.Verdict, Never]: ...

class _LlmBeforePoint:
    """Hooks before each attempt. One that fails is skipped, but denies if its row is required.

    A hook changes what the model sees by appending events."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, before: _Handler[_c.llm.Pending, _c.llm.Verdict, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_LlmBeforeEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LlmAfterEntry(Listed[None]):
    def after(self, request: _c.llm.Attempt = ..., /) -> Call[_c.llm.Advice, Never]: ...

class _LlmAfterPoint:
    """Hooks after each attempt. One that fails is skipped."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, after: _Handler[_c.llm.Attempt, _c.llm.Advice, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_LlmAfterEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LogService:
    """The logs of the open sessions."""
    def append(self, request: _c.log.Append = ..., /) -> Call[_c.log.Appended, Never]: ...
    def messages(self, request: _c.log.Messages = ..., /) -> Call[_c.log.MessageChanges, Never]: ...
    def measure(self, request: _c.log.Measure = ..., /) -> Call[_c.log.Size, Never]: ...
    def spent(self, request: _c.log.Spent = ..., /) -> Call[_c.cost.Costs, Never]: ...
    def outline(self, request: _c.log.Outline = ..., /) -> Call[builtins.list[_c.log.Part], Never]: ...
    def parts(self, request: _c.log.Parts = ..., /) -> Call[None, builtins.list[_c.log.Part]]: ...
    def latest(self, request: _c.log.Latest = ..., /) -> Call[_c.events.Event | None, Never]: ...
    def read(self, request: _c.log.Read = ..., /) -> Call[None, builtins.list[_c.events.Event]]: ...
    def publish(self, request: _c.log.Publish = ..., /) -> Call[None, Never]: ...
    def subscribe(self, request: _c.log.Subscribe = ..., /) -> Call[None, _c.log.Update]: ...
    def provide(self, *, append: _Handler[_c.log.Append, _c.log.Appended, Never] = ..., messages: _Handler[_c.log.Messages, _c.log.MessageChanges, Never] = ..., measure: _Handler[_c.log.Measure, _c.log.Size, Never] = ..., spent: _Handler[_c.log.Spent, _c.cost.Costs, Never] = ..., outline: _Handler[_c.log.Outline, builtins.list[_c.log.Part], Never] = ..., parts: _Handler[_c.log.Parts, None, builtins.list[_c.log.Part]] = ..., latest: _Handler[_c.log.Latest, _c.events.Event | None, Never] = ..., read: _Handler[_c.log.Read, None, builtins.list[_c.events.Event]] = ..., publish: _Handler[_c.log.Publish, None, Never] = ..., subscribe: _Handler[_c.log.Subscribe, None, _c.log.Update] = ...) -> Registration: ...

class _McpService:
    """The MCP client."""
    def connect(self, request: _c.mcp.Connect = ..., /) -> Call[None, None]: ...
    def list(self, request: _c.mcp.List = ..., /) -> Call[_c.mcp.Listing, Never]: ...
    def login(self, request: _c.mcp.Login = ..., /) -> Call[None, str]: ...
    def logout(self, request: _c.mcp.Logout = ..., /) -> Call[bool, Never]: ...
    def provide(self, *, connect: _Handler[_c.mcp.Connect, None, None] = ..., list: _Handler[_c.mcp.List, _c.mcp.Listing, Never] = ..., login: _Handler[_c.mcp.Login, None, str] = ..., logout: _Handler[_c.mcp.Logout, bool, Never] = ...) -> Registration: ...

class _ModesService:
    """The modes of the profile. Without this service, every session has the default `Mode`."""
    def current(self, request: _c.modes.Current = ..., /) -> Call[_c.modes.Mode, Never]: ...
    def list(self, request: _c.modes.List = ..., /) -> Call[builtins.list[_c.modes.Mode], Never]: ...
    def choose(self, request: _c.modes.Choose = ..., /) -> Call[None, Never]: ...
    def adapt(self, request: _c.modes.Adapt = ..., /) -> Call[None, Never]: ...
    def provide(self, *, current: _Handler[_c.modes.Current, _c.modes.Mode, Never] = ..., list: _Handler[_c.modes.List, builtins.list[_c.modes.Mode], Never] = ..., choose: _Handler[_c.modes.Choose, None, Never] = ..., adapt: _Handler[_c.modes.Adapt, None, Never] = ...) -> Registration: ...

class _PlanService:
    """Plan mode, in which the call's session may change nothing until the user accepts a plan."""
    def current(self, request: _c.plan.Current = ..., /) -> Call[_c.plan.Planning, Never]: ...
    def choose(self, request: _c.plan.Choose = ..., /) -> Call[None, Never]: ...
    def provide(self, *, current: _Handler[_c.plan.Current, _c.plan.Planning, Never] = ..., choose: _Handler[_c.plan.Choose, None, Never] = ...) -> Registration: ...

class _ProcessesService:
    """Runs programs."""
    def run(self, request: _c.processes.Run = ..., /) -> Call[_c.processes.Exit, str]: ...
    def lease(self, request: _c.processes.Lease = ..., /) -> Call[None, str]: ...
    def spawn(self, request: _c.processes.Spawn = ..., /) -> Call[_c.processes.Exit, _c.processes.Activity]: ...
    def write(self, request: _c.processes.Write = ..., /) -> Call[None, Never]: ...
    def resize(self, request: _c.processes.Resize = ..., /) -> Call[None, Never]: ...
    def provide(self, *, run: _Handler[_c.processes.Run, _c.processes.Exit, str] = ..., lease: _Handler[_c.processes.Lease, None, str] = ..., spawn: _Handler[_c.processes.Spawn, _c.processes.Exit, _c.processes.Activity] = ..., write: _Handler[_c.processes.Write, None, Never] = ..., resize: _Handler[_c.processes.Resize, None, Never] = ...) -> Registration: ...

class _PromptService:
    """Assembles the system prompt and the tool list."""
    def prepare(self, request: _c.prompt.Prepare = ..., /) -> Call[None, Never]: ...
    def provide(self, *, prepare: _Handler[_c.prompt.Prepare, None, Never] = ...) -> Registration: ...

class _PromptSectionEntry(Listed[_c.prompt.Section]):
    def render(self, request: _c.prompt.Render = ..., /) -> Call[str, Never]: ...

class _PromptSectionPoint:
    """The sections that follow the persona, in the point's order."""
    def add(self, name: str, meta: _c.prompt.Section = ..., /, *, priority: int = 0, scope: str | None = None, render: _Handler[_c.prompt.Render, str, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_PromptSectionEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _SandboxService:
    """The limits of the call's session. A nested session's are never wider than its parent's."""
    def current(self, request: _c.sandbox.Current = ..., /) -> Call[_c.sandbox.Limits, Never]: ...
    def choose(self, request: _c.sandbox.Choose = ..., /) -> Call[None, Never]: ...
    def explain(self, request: _c.sandbox.Explain = ..., /) -> Call[str, Never]: ...
    def check_read(self, request: _c.sandbox.CheckRead = ..., /) -> Call[None, Never]: ...
    def check_write(self, request: _c.sandbox.CheckWrite = ..., /) -> Call[None, Never]: ...
    def check_writes(self, request: _c.sandbox.CheckWrites = ..., /) -> Call[None, Never]: ...
    def hidden(self, request: _c.sandbox.ListHidden = ..., /) -> Call[_c.sandbox.Hidden, Never]: ...
    def provide(self, *, current: _Handler[_c.sandbox.Current, _c.sandbox.Limits, Never] = ..., choose: _Handler[_c.sandbox.Choose, None, Never] = ..., explain: _Handler[_c.sandbox.Explain, str, Never] = ..., check_read: _Handler[_c.sandbox.CheckRead, None, Never] = ..., check_write: _Handler[_c.sandbox.CheckWrite, None, Never] = ..., check_writes: _Handler[_c.sandbox.CheckWrites, None, Never] = ..., hidden: _Handler[_c.sandbox.ListHidden, _c.sandbox.Hidden, Never] = ...) -> Registration: ...

class _SandboxFreezeEntry(Listed[None]):
    def check(self, request: _c.sandbox.Frozen = ..., /) -> Call[str | None, Never]: ...

class _SandboxFreezePoint:
    """Policy that forbids a session every change for a time, such as plan mode. While an entry gives a
    reason, the session is read-only whatever its level, and no approval takes it further."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, check: _Handler[_c.sandbox.Frozen, str | None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_SandboxFreezeEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _SandboxEnclosureEntry(Listed[_c.sandbox.Enclosure]): ...

class _SandboxEnclosurePoint:
    """The sessions that are kept apart from the user's work and from each other, such as branches. Each entry is
    named by a session's id, and holds for the sessions that are nested in that one too."""
    def add(self, name: str, meta: _c.sandbox.Enclosure = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_SandboxEnclosureEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _SessionsService:
    """A session store."""
    def open(self, request: _c.sessions.Open = ..., /) -> Call[_c.sessions.Opened, Never]: ...
    def append(self, request: _c.sessions.Append = ..., /) -> Call[None, Never]: ...
    def close(self, request: _c.sessions.Close = ..., /) -> Call[None, Never]: ...
    def read(self, request: _c.sessions.Read = ..., /) -> Call[None, builtins.list[_c.sessions.RawEvent]]: ...
    def list(self, request: _c.sessions.List = ..., /) -> Call[builtins.list[_c.sessions.Summary], Never]: ...
    def delete(self, request: _c.sessions.Delete = ..., /) -> Call[None, Never]: ...
    def search(self, request: _c.sessions.Search = ..., /) -> Call[builtins.list[_c.sessions.Hit], Never]: ...
    def describe(self, request: _c.sessions.Describe = ..., /) -> Call[_c.sessions.Description, Never]: ...
    def provide(self, *, open: _Handler[_c.sessions.Open, _c.sessions.Opened, Never] = ..., append: _Handler[_c.sessions.Append, None, Never] = ..., close: _Handler[_c.sessions.Close, None, Never] = ..., read: _Handler[_c.sessions.Read, None, builtins.list[_c.sessions.RawEvent]] = ..., list: _Handler[_c.sessions.List, builtins.list[_c.sessions.Summary], Never] = ..., delete: _Handler[_c.sessions.Delete, None, Never] = ..., search: _Handler[_c.sessions.Search, builtins.list[_c.sessions.Hit], Never] = ..., describe: _Handler[_c.sessions.Describe, _c.sessions.Description, Never] = ...) -> Registration: ...

class _SlashEntry(Listed[_c.slash.SlashMeta]):
    def run(self, request: _c.slash.Run = ..., /) -> Call[_c.slash.Effect, Never]: ...
    def complete(self, request: _c.slash.Complete = ..., /) -> Call[builtins.list[_c.user.Choice], Never]: ...

class _SlashPoint:
    """The commands. An entry's name is what follows the slash. Calls have the session and its folder
    in their context, and no turn. A fault's message is shown to the user."""
    def add(self, name: str, meta: _c.slash.SlashMeta = ..., /, *, priority: int = 0, scope: str | None = None, run: _Handler[_c.slash.Run, _c.slash.Effect, Never] = ..., complete: _Handler[_c.slash.Complete, builtins.list[_c.user.Choice], Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_SlashEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _StatusEntry(Listed[_c.status.Status]): ...

class _StatusPoint:
    """The status items. One that is scoped to a session shows only there. To change an item, add an entry with
    the same name and then remove the old one: of a row's entries with one name, the latest shows."""
    def add(self, name: str, meta: _c.status.Status = ..., /, *, priority: int = 0, scope: str | None = None) -> Registration: ...
    async def entries(self) -> builtins.list[_StatusEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _StorageService:
    """Each row has keys of its own, which no other row can reach. A change is on the disk when its call ends,
    and other dsh processes see it at once. Null stands for no value."""
    def get(self, request: _c.storage.Get = ..., /) -> Call[Any, Never]: ...
    def set(self, request: _c.storage.Set = ..., /) -> Call[None, Never]: ...
    def swap(self, request: _c.storage.Swap = ..., /) -> Call[bool, Never]: ...
    def delete(self, request: _c.storage.Delete = ..., /) -> Call[bool, Never]: ...
    def list(self, request: _c.storage.List = ..., /) -> Call[builtins.list[_c.storage.Stored], Never]: ...
    def provide(self, *, get: _Handler[_c.storage.Get, Any, Never] = ..., set: _Handler[_c.storage.Set, None, Never] = ..., swap: _Handler[_c.storage.Swap, bool, Never] = ..., delete: _Handler[_c.storage.Delete, bool, Never] = ..., list: _Handler[_c.storage.List, builtins.list[_c.storage.Stored], Never] = ...) -> Registration: ...

class _SubagentsService:
    """Runs subagents for the call's session, within its limits on their number and depth."""
    def delegate(self, request: _c.subagents.Delegate = ..., /) -> Call[_c.subagents.Report, Never]: ...
    def available(self, request: _c.subagents.Available = ..., /) -> Call[bool, Never]: ...
    def provide(self, *, delegate: _Handler[_c.subagents.Delegate, _c.subagents.Report, Never] = ..., available: _Handler[_c.subagents.Available, bool, Never] = ...) -> Registration: ...

class _SubagentProviderEntry(Listed[_c.subagents.Provider]):
    def run(self, request: _c.subagents.Task = ..., /) -> Call[_c.subagents.Report, Never]: ...

class _SubagentProviderPoint:
    """The kinds of agent that can take a task. None may allow it more than the call's session has, and
    a call that is cancelled ends all that it began."""
    def add(self, name: str, meta: _c.subagents.Provider = ..., /, *, priority: int = 0, scope: str | None = None, run: _Handler[_c.subagents.Task, _c.subagents.Report, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_SubagentProviderEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ToolsService:
    """Lists and runs the tools of the call's session."""
    def list(self, request: _c.tools.List = ..., /) -> Call[builtins.list[_c.content.ToolSpec], Never]: ...
    def list_for(self, request: _c.tools.ListFor = ..., /) -> Call[builtins.list[_c.content.ToolSpec], Never]: ...
    def run(self, request: _c.tools.Run = ..., /) -> Call[builtins.list[_c.tools.Output], Never]: ...
    def salvage(self, request: _c.tools.Salvage = ..., /) -> Call[builtins.list[_c.tools.Partial], Never]: ...
    def waiting(self, request: _c.tools.Waiting = ..., /) -> Call[None, Never]: ...
    def fit(self, request: _c.tools.Fit = ..., /) -> Call[Any, Never]: ...
    def validate(self, request: _c.tools.Validate = ..., /) -> Call[str | None, Never]: ...
    def provide(self, *, list: _Handler[_c.tools.List, builtins.list[_c.content.ToolSpec], Never] = ..., list_for: _Handler[_c.tools.ListFor, builtins.list[_c.content.ToolSpec], Never] = ..., run: _Handler[_c.tools.Run, builtins.list[_c.tools.Output], Never] = ..., salvage: _Handler[_c.tools.Salvage, builtins.list[_c.tools.Partial], Never] = ..., waiting: _Handler[_c.tools.Waiting, None, Never] = ..., fit: _Handler[_c.tools.Fit, Any, Never] = ..., validate: _Handler[_c.tools.Validate, str | None, Never] = ...) -> Registration: ...

class _ToolEntry(Listed[_c.tools.ToolMeta]):
    def invoke(self, request: _c.tools.Invoke = ..., /) -> Call[_c.tools.Output, str]: ...
    def offered(self, request: _c.tools.Offered = ..., /) -> Call[bool, Never]: ...

class _ToolPoint:
    """The tools. `Tool` adds one."""
    def add(self, name: str, meta: _c.tools.ToolMeta = ..., /, *, priority: int = 0, scope: str | None = None, invoke: _Handler[_c.tools.Invoke, _c.tools.Output, str] = ..., offered: _Handler[_c.tools.Offered, bool, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ToolEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ToolBeforeEntry(Listed[None]):
    def before(self, request: _c.tools.Before = ..., /) -> Call[_c.tools.Verdict, Never]: ...

class _ToolBeforePoint:
    """Hooks that may rewrite or deny a call. One that fails is skipped, but denies if its row is
    required. An answer with an unknown field or a wrong type denies."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, before: _Handler[_c.tools.Before, _c.tools.Verdict, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ToolBeforeEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ToolGuardEntry(Listed[None]):
    def guard(self, request: _c.tools.Guard = ..., /) -> Call[_c.tools.Ruling, Never]: ...
    def confirm_filter(self, request: _c.tools.ConfirmFilter = ..., /) -> Call[_c.filter.Filter, Never]: ...

class _ToolGuardPoint:
    """Policy, such as approval. Guards see the final arguments and can only deny. One that fails
    denies, and so does an answer with an unknown field or a wrong type."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, guard: _Handler[_c.tools.Guard, _c.tools.Ruling, Never] = ..., confirm_filter: _Handler[_c.tools.ConfirmFilter, _c.filter.Filter, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ToolGuardEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ToolAfterEntry(Listed[None]):
    def after(self, request: _c.tools.After = ..., /) -> Call[_c.tools.Output | None, Never]: ...

class _ToolAfterPoint:
    """Hooks that see a tool's output before it is logged, and may give another. One that fails is
    skipped, but withholds the output if its row is required."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, after: _Handler[_c.tools.After, _c.tools.Output | None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ToolAfterEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _ToolPreviewEntry(Listed[None]):
    def preview(self, request: _c.tools.Preview = ..., /) -> Call[str, Never]: ...

class _ToolPreviewPoint:
    """Hooks that see a running command's output before front ends do, and give what may be shown of it. If one
    fails, those lines are not shown. A required row whose `tool.after` hook applies to the call must have
    an entry here too, or nothing is shown before the result."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, preview: _Handler[_c.tools.Preview, str, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_ToolPreviewEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _LoopService:
    """The agent loop. Only `agents` calls it."""
    def turn(self, request: _c.turn.Turn = ..., /) -> Call[_c.turn.TurnResult, Never]: ...
    def provide(self, *, turn: _Handler[_c.turn.Turn, _c.turn.TurnResult, Never] = ...) -> Registration: ...

class _TurnActionEntry(Listed[None]):
    def perform(self, request: _c.turn.Perform = ..., /) -> Call[_c.turn.TurnResult, Never]: ...

class _TurnActionPoint:
    """What can drive one turn in the place of the loop, when it is named in an `Act`."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, perform: _Handler[_c.turn.Perform, _c.turn.TurnResult, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_TurnActionEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _TurnBeforeEntry(Listed[None]):
    def before(self, request: _c.turn.Begin = ..., /) -> Call[None, Never]: ...

class _TurnBeforePoint:
    """Hooks at a turn's start, once its first message is in the log. The turn waits for them. One that
    fails is skipped, but fails the turn if its row is required."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, before: _Handler[_c.turn.Begin, None, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_TurnBeforeEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _TurnAfterEntry(Listed[None]):
    def after(self, request: _c.turn.Ending = ..., /) -> Call[_c.turn.Sequel, Never]: ...

class _TurnAfterPoint:
    """Hooks at the end of a turn that was neither cancelled nor halted. The turn lasts until they have
    answered. One that fails is skipped, but fails the turn if its row is required."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, after: _Handler[_c.turn.Ending, _c.turn.Sequel, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_TurnAfterEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _UserEntry(Listed[None]):
    def ask(self, request: _c.user.Ask = ..., /) -> Call[_c.user.Answer, Never]: ...

class _UserPoint:
    """The front ends that have a person to ask, each for one session or for all. They put one question
    at a time, and withdraw one whose call is cancelled."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, ask: _Handler[_c.user.Ask, _c.user.Answer, Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_UserEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _WebSearchEntry(Listed[None]):
    def search(self, request: _c.web.Search = ..., /) -> Call[builtins.list[_c.web.Found], Never]: ...

class _WebSearchPoint:
    """The search engines. A back end adds its entry only if it is set up, and the first is used."""
    def add(self, name: str, meta: None = ..., /, *, priority: int = 0, scope: str | None = None, search: _Handler[_c.web.Search, builtins.list[_c.web.Found], Never] = ...) -> Registration: ...
    async def entries(self) -> builtins.list[_WebSearchEntry]: ...
    def watch(self) -> Call[None, None]: ...

class _WorktreesService:
    """Makes and removes worktrees of the repository that the call's folder is in."""
    def create(self, request: _c.worktrees.Create = ..., /) -> Call[_c.worktrees.Worktree, Never]: ...
    def release(self, request: _c.worktrees.Release = ..., /) -> Call[_c.worktrees.Released, Never]: ...
    def provide(self, *, create: _Handler[_c.worktrees.Create, _c.worktrees.Worktree, Never] = ..., release: _Handler[_c.worktrees.Release, _c.worktrees.Released, Never] = ...) -> Registration: ...

class Contracts:
    """The part of the host whose types depend on a contract's name."""
    @overload
    def service(self, name: Literal["host"]) -> _HostService: ...
    @overload
    def service(self, name: Literal["agents"]) -> _AgentsService: ...
    @overload
    def service(self, name: Literal["approval"]) -> _ApprovalService: ...
    @overload
    def service(self, name: Literal["archive"]) -> _ArchiveService: ...
    @overload
    def service(self, name: Literal["branches"]) -> _BranchesService: ...
    @overload
    def service(self, name: Literal["changes"]) -> _ChangesService: ...
    @overload
    def service(self, name: Literal["engine"]) -> _EngineService: ...
    @overload
    def service(self, name: Literal["files"]) -> _FilesService: ...
    @overload
    def service(self, name: Literal["images"]) -> _ImagesService: ...
    @overload
    def service(self, name: Literal["llm"]) -> _LlmService: ...
    @overload
    def service(self, name: Literal["log"]) -> _LogService: ...
    @overload
    def service(self, name: Literal["mcp"]) -> _McpService: ...
    @overload
    def service(self, name: Literal["modes"]) -> _ModesService: ...
    @overload
    def service(self, name: Literal["plan"]) -> _PlanService: ...
    @overload
    def service(self, name: Literal["processes"]) -> _ProcessesService: ...
    @overload
    def service(self, name: Literal["prompt"]) -> _PromptService: ...
    @overload
    def service(self, name: Literal["sandbox"]) -> _SandboxService: ...
    @overload
    def service(self, name: Literal["sessions"]) -> _SessionsService: ...
    @overload
    def service(self, name: Literal["storage"]) -> _StorageService: ...
    @overload
    def service(self, name: Literal["subagents"]) -> _SubagentsService: ...
    @overload
    def service(self, name: Literal["tools"]) -> _ToolsService: ...
    @overload
    def service(self, name: Literal["loop"]) -> _LoopService: ...
    @overload
    def service(self, name: Literal["worktrees"]) -> _WorktreesService: ...
    @overload
    def service(self, name: str) -> Any: ...
    @overload
    def point(self, name: Literal["command"]) -> _CommandPoint: ...
    @overload
    def point(self, name: Literal["service"]) -> _ServicePoint: ...
    @overload
    def point(self, name: Literal["row"]) -> _RowPoint: ...
    @overload
    def point(self, name: Literal["exposed"]) -> _ExposedPoint: ...
    @overload
    def point(self, name: Literal["session.open"]) -> _SessionOpenPoint: ...
    @overload
    def point(self, name: Literal["session.running"]) -> _SessionRunningPoint: ...
    @overload
    def point(self, name: Literal["session.held"]) -> _SessionHeldPoint: ...
    @overload
    def point(self, name: Literal["session.cleanup"]) -> _SessionCleanupPoint: ...
    @overload
    def point(self, name: Literal["input.complete"]) -> _InputCompletePoint: ...
    @overload
    def point(self, name: Literal["doctor.check"]) -> _DoctorCheckPoint: ...
    @overload
    def point(self, name: Literal["script.journal"]) -> _ScriptJournalPoint: ...
    @overload
    def point(self, name: Literal["file.hook"]) -> _FileHookPoint: ...
    @overload
    def point(self, name: Literal["http.route"]) -> _HttpRoutePoint: ...
    @overload
    def point(self, name: Literal["http.public"]) -> _HttpPublicPoint: ...
    @overload
    def point(self, name: Literal["http.panel"]) -> _HttpPanelPoint: ...
    @overload
    def point(self, name: Literal["http.slot"]) -> _HttpSlotPoint: ...
    @overload
    def point(self, name: Literal["input.before"]) -> _InputBeforePoint: ...
    @overload
    def point(self, name: Literal["job"]) -> _JobPoint: ...
    @overload
    def point(self, name: Literal["limits.meter"]) -> _LimitsMeterPoint: ...
    @overload
    def point(self, name: Literal["llm.adapter"]) -> _LlmAdapterPoint: ...
    @overload
    def point(self, name: Literal["llm.before"]) -> _LlmBeforePoint: ...
    @overload
    def point(self, name: Literal["llm.after"]) -> _LlmAfterPoint: ...
    @overload
    def point(self, name: Literal["prompt.section"]) -> _PromptSectionPoint: ...
    @overload
    def point(self, name: Literal["sandbox.freeze"]) -> _SandboxFreezePoint: ...
    @overload
    def point(self, name: Literal["sandbox.enclosure"]) -> _SandboxEnclosurePoint: ...
    @overload
    def point(self, name: Literal["slash"]) -> _SlashPoint: ...
    @overload
    def point(self, name: Literal["status"]) -> _StatusPoint: ...
    @overload
    def point(self, name: Literal["subagent.provider"]) -> _SubagentProviderPoint: ...
    @overload
    def point(self, name: Literal["tool"]) -> _ToolPoint: ...
    @overload
    def point(self, name: Literal["tool.before"]) -> _ToolBeforePoint: ...
    @overload
    def point(self, name: Literal["tool.guard"]) -> _ToolGuardPoint: ...
    @overload
    def point(self, name: Literal["tool.after"]) -> _ToolAfterPoint: ...
    @overload
    def point(self, name: Literal["tool.preview"]) -> _ToolPreviewPoint: ...
    @overload
    def point(self, name: Literal["turn.action"]) -> _TurnActionPoint: ...
    @overload
    def point(self, name: Literal["turn.before"]) -> _TurnBeforePoint: ...
    @overload
    def point(self, name: Literal["turn.after"]) -> _TurnAfterPoint: ...
    @overload
    def point(self, name: Literal["user"]) -> _UserPoint: ...
    @overload
    def point(self, name: Literal["web.search"]) -> _WebSearchPoint: ...
    @overload
    def point(self, name: str) -> Any: ...
    @overload
    def hook(self, point: Literal["llm.before"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.llm.Pending, _c.llm.Verdict]: ...
    @overload
    def hook(self, point: Literal["llm.after"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.llm.Attempt, _c.llm.Advice]: ...
    @overload
    def hook(self, point: Literal["tool.before"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.tools.Before, _c.tools.Verdict]: ...
    @overload
    def hook(self, point: Literal["tool.guard"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.tools.Guard, _c.tools.Ruling]: ...
    @overload
    def hook(self, point: Literal["tool.after"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.tools.After, _c.tools.Output | None]: ...
    @overload
    def hook(self, point: Literal["tool.preview"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.tools.Preview, str]: ...
    @overload
    def hook(self, point: Literal["turn.before"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.turn.Begin, None]: ...
    @overload
    def hook(self, point: Literal["turn.after"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.turn.Ending, _c.turn.Sequel]: ...
    @overload
    def hook(self, point: Literal["web.search"], *, priority: int = 0, only: _c.filter.Filter | None = None) -> _Hook[_c.web.Search, builtins.list[_c.web.Found]]: ...
