// Generated from dsh's contracts by `DSH_UPDATE=1 cargo test --workspace --test suite abi::`.
// Messages are given as dsh writes them. `Draft` of index.d.ts makes their fields optional.

/** The messages of the host's own service, and those that it sends to a command. Each request's method is its type's name in lower case. */
export namespace control {
  /** Asks for the entries of a point, in the point's order. */
  type List = {
    /** The point. */
    point: string;
    /** The scope whose entries to list beside the unscoped ones. */
    scope: string | null;
  };
  /** An entry of the registry. */
  type Listed = {
    /** What a `CALL` names it by. It is never used again, but for the like entry of a required row's next instance. */
    id: number;
    /** Its point. */
    point: string;
    /** Its name. */
    name: string;
    /** Its metadata. */
    meta: any;
    /** Its scope. */
    scope: string | null;
    /** The row that added it. */
    row: string;
    /** Whether that row is required, which makes it policy: its failure must not be passed over. */
    required: boolean;
  };
  /** Streams `null` once at first and again after each change of a point, merging close changes. */
  type Watch = {
    /** The point. */
    point: string;
  };
  /** Asks who has made a call that the asker is answering. Unlike a context, the `Identity` cannot be forged. */
  type Caller = {
    /** The number with which the call was delivered. */
    call: number;
  };
  /** Who has made a call. */
  type Identity = {
    /** The id of its row. */
    row: string;
    /** The name of its plugin. It is empty for the program around the host. */
    plugin: string;
    /** The row whose data it keeps, if that is not its own. */
    data_of?: string | null;
  };
  /** Asks for the `SecretList`. */
  type Secrets = {};
  /** The secrets of all rows, for plugins that keep them out of commands and logs. */
  type SecretList = {
    /** The names of variables that hold secrets. */
    variables: Array<string>;
    /** The secrets themselves. */
    values: Array<string>;
  };
  /** Asks for the required rows that should run and never have, and so have left no placeholders. Their policy is missing, so whoever consults policy must wait for them, and then refuse. */
  type Missing = {};
  /** Asks where the copy of a workspace's file lies that the user has trusted. There is none if the workspace is not trusted, or the file was not there then. A later `dsh trust` changes the answer. */
  type Trusted = {
    /** The file. A relative path is looked up in the workspace, and then in its repository's root. An absolute one means that file alone. */
    path: string;
  };
  /** Asks for the `Difference` between the project config in force and the one that a dsh in another folder would have. The folder need not exist. */
  type Compare = {
    /** The other folder. */
    folder: string;
  };
  /** The project files that count on one side of a `Compare` only. With none, the config is the same. */
  type Difference = {
    /** Those that count in this process. */
    here: Array<string>;
    /** Those that would count in the other folder. */
    there: Array<string>;
  };
  /** Asks which project files of a folder, and of its repository's root, wait for the user's trust. */
  type Untrusted = {
    /** The folder. */
    folder: string;
  };
  /** A folder whose project files do not count as they are now. */
  type UntrustedFolder = {
    /** The folder. */
    folder: string;
    /** The files, by their paths from it. */
    files: Array<string>;
    /** Whether an earlier state of it is trusted, and stays in force. */
    was_trusted: boolean;
  };
  /** Asks what a `Trust` of a folder would put in force, and gives a `TrustOffer`. It runs none of that code. So the files that a plugin of the folder asks for are offered only once that plugin is trusted. */
  type Review = {
    /** The folder. */
    folder: string;
  };
  /** What a user reads before trusting a folder. */
  type TrustOffer = {
    /** Stands for exactly these files with these contents. */
    digest: string;
    /** The files. A program's folder is given as its source files. */
    files: Array<control.OfferedFile>;
    /** The trusted files that would no longer count, by their paths from the folder. */
    dropped: Array<string>;
    /** Whether all this is trusted already. */
    is_trusted: boolean;
  };
  /** One file of a `TrustOffer`. */
  type OfferedFile = {
    /** Its path from the folder. */
    name: string;
    /** Its size in bytes. */
    size: number;
    /** Its content, with any secrets in it; none if it is binary or too large. */
    text: string | null;
    /** Whether it is trusted as it is. */
    is_trusted: boolean;
  };
  /** Does what `dsh trust` does, so ask for it only when the user has agreed. It fails as `OFFER_CHANGED` if the files are not those of the offer. A `Reload` applies it at once. */
  type Trust = {
    /** The folder. */
    folder: string;
    /** That of the `TrustOffer` which the user has read. */
    digest: string;
  };
  /** Asks for the `Invocation`. */
  type Invoked = {};
  /** How to start another dsh with this one's profile, patches, flags and command. */
  type Invocation = {
    /** The working directory, where the paths in the flags start. */
    base: string;
    /** The arguments, without `--cwd` and without the command's own. */
    args: Array<string>;
  };
  /** Asks for every setting in force with its origin, as `dsh --dump-config --json` prints them. A row that goes on with its earlier settings has those, and in `rejected` the reason. One that has failed has an `error`. */
  type Dump = {};
  /** Asks for a JSON Schema of a layer's file, with the keys of every plugin that the user's profile can name. */
  type Schema = {};
  /** Asks what to write into a layer's file to set or unset one key, and gives a `Proposal`. It changes nothing, and works while the profile is broken. The fault says what is wrong with the key or the value. */
  type Propose = {
    /** The file, by its absolute path. One that the profile does not read counts as its last layer. */
    file: string;
    /** The file's present text. */
    text: string;
    /** The key, as `ROW.KEY`, `host.KEY` or `plugins.ROW.config.KEY`. */
    key: string;
    /** The value, as `--set` takes it; none to unset the key. */
    value: string | null;
  };
  /** The edit that a `Propose` calls for. */
  type Proposal = {
    /** The key's place in the file, such as `["plugins", "loop", "config", "max_steps"]`. */
    path: Array<string>;
    /** The value to write there; none to remove the key. */
    value: any | null;
    /** Set if the key lies in a table of a row, such as `config`, that replaces an earlier layer's with other keys. The file must then have that table, even if it is empty. These are the earlier keys to copy into it first. */
    inherited: { [key: string]: any } | null;
    /** Whether the value is or holds a secret. The inherited keys never do. */
    secret: boolean;
    /** Whether the file is a part of the workspace's config, and so counts only after the next `dsh trust`. */
    needs_trust: boolean;
  };
  /** Checks the user's whole profile as it would be with another text in one file, and gives a key's `Effect`. It starts nothing. The fault is the profile's error. */
  type Preview = {
    /** The file, as in a `Propose`. */
    file: string;
    /** The text to read in its place. */
    text: string;
    /** The `Proposal`'s path. */
    path: Array<string>;
  };
  /** What a key comes to in a `Preview`. */
  type Effect = {
    /** The value in force, with its secrets masked; none if the key is not set. */
    value: any | null;
    /** That value's origin. */
    origin: string | null;
    /** The later layer, variable or flag that keeps the file's own value from counting. */
    overridden_by: string | null;
  };
  /** Asks what a layer's file sets, whether or not that is in force. It gives the file's `host` and `plugins` tables with the secrets masked, and each value that fails its check too. It works while the profile is broken. */
  type Written = {
    /** The file, as in a `Propose`. */
    file: string;
    /** The text to read in its place. */
    text: string;
  };
  /** Asks which back end would hold a row with `isolation = "sandbox"`. The fault says why none would. */
  type Confinement = {};
  /** Asks for the `Composition`. The reply is cached until it changes. */
  type Composed = {};
  /** What the process is made of: enough to tell it from another, and to make it again. */
  type Composition = {
    /** dsh's version. */
    version: string;
    /** The rows that run or would start when called, in order. */
    rows: Array<control.ComposedRow>;
  };
  /** One row of a `Composition`. */
  type ComposedRow = {
    /** Its id. */
    id: string;
    /** The name of its plugin. */
    plugin: string;
    /** That plugin's version. */
    version: string;
    /** A digest of the code and the files that it was given, unless all of that comes with dsh. */
    digest?: string | null;
    /** The keys that are set, with their secrets masked. The others have the plugin's defaults. */
    config?: { [key: string]: any };
  };
  /** Asks for each `Provider` of a service: the rows that have it, under a prefix or not, and then the bundled plugins that could. The reply is cached until a row changes. */
  type Providers = {
    /** The service's name. */
    service: string;
  };
  /** A plugin that provides a service. Of a row whose plugin cannot be found, only the row is known. */
  type Provider = {
    /** Its name. */
    plugin: string;
    /** Its version. */
    version: string;
    /** What it says of itself. */
    description: string;
    /** The keys of its config. */
    keys: Array<string>;
    /** Its row, if this is one. */
    row: control.ProvidingRow | null;
  };
  /** The row of a `Provider`. */
  type ProvidingRow = {
    /** Its id. */
    id: string;
    /** The service's name, with the row's prefix. */
    service: string;
    /** Whether it runs, or would start when called. */
    can_run: boolean;
    /** The keys that are set, without those that hold secrets. */
    config: { [key: string]: any };
  };
  /** Asks for an `Inspection`. */
  type Inspect = {};
  /** The state of the host at one moment. */
  type Inspection = {
    /** The rows, in order. */
    rows: Array<control.RowStatus>;
    /** The libraries that are mapped. */
    libraries: Array<control.LibraryStatus>;
    /** Every entry, of every scope. */
    entries: Array<control.Listed>;
    /** The calls that have not ended. */
    calls: Array<control.CallStatus>;
    /** What is amiss in the profile that is in force, such as an untrusted workspace. */
    warnings: Array<string>;
    /** The changes of files that are not in force. */
    unapplied: control.Unapplied;
    /** The names of the plugins that come with dsh, mounted or not. */
    bundled: Array<string>;
    /** How many calls have been made since the boot. A reply from the caller's cache takes none. */
    calls_made: number;
    /** How long a call waits for a row that is being replaced: the profile's `host.successor_wait_ms`. */
    successor_wait_ms: number;
  };
  /** The changes of files that a running host has seen, and has not applied. */
  type Unapplied = {
    /** The error for which the profile was refused when it was last read. The earlier one is still in force. */
    rejected: string | null;
    /** The exposed files that have changed, and wait for a `Reload`. */
    held: Array<string>;
  };
  /** One row. */
  type RowStatus = {
    /** Its id. */
    id: string;
    /** Where it is in its life. */
    state: control.State;
    /** Why it is pending or failed, or why its command has no plugin. */
    reason: string | null;
    /** Whether it is required. */
    required: boolean;
    /** Whether it runs in a child process. */
    isolated: boolean;
    /** If it is sandboxed, all that it gets: its manifest's grants and the row's own. */
    grants?: needs.Needs | null;
    /** The command that it belongs to, unless it is disabled. It is stopped while another one runs. */
    command: string | null;
    /** Where its `use` was set, such as `file:line`. */
    origin: string;
    /** Whether its plugin comes with dsh. */
    bundled: boolean;
    /** The library that its plugin comes from, not the private copy. */
    library: string;
    /** Its plugin. */
    manifest: manifest.Manifest;
  };
  /** Where a row is in its life. */
  type State = "pending" | "starting" | "active" | "stopping" | "failed" | "stopped" | "idle" | "unknown";
  /** One mapped library. */
  type LibraryStatus = {
    /** The file that is mapped. */
    path: string;
    /** Why it will never be closed. */
    pinned: string | null;
    /** Whether no row uses it any more. */
    inert: boolean;
  };
  /** One call that has not ended. */
  type CallStatus = {
    /** The row that made it. */
    caller: string;
    /** The row that has it, or none while it waits for a successor. */
    callee: string | null;
    /** The method. */
    method: string;
  };
  /** Adds a row, or changes the one with this id. The reply is a `Ticket`. Like an `Unmount`, it lasts until a `Revert`, the user's edit of that row or the process's end, whatever becomes of the plugin that asked. */
  type Mount = {
    /** The row's id. */
    id: string;
    [field: string]: any;
  };
  /** Stops a row and everything that injects it. The reply is a `Ticket`. */
  type Unmount = {
    /** The row's id. */
    id: string;
  };
  /** Stops a row and starts it again; a failed or stopped one too. The reply is a `Ticket`. */
  type Restart = {
    /** The row's id. */
    id: string;
  };
  /** Drops all that plugins have asked of a row, which is then as the profile's files have it now, or gone. The reply is a `Ticket`. */
  type Revert = {
    /** The row's id. */
    id: string;
  };
  /** Reads the profile's files and the libraries again, and applies what has changed. The reply is a `Ticket`. It also applies what is not applied on sight, so ask for it only when the user does. */
  type Reload = {};
  /** For a standalone command: reads the whole profile and starts its rows after all, those that are not bundled in child processes. The reply is a `Ticket`, which fails with the profile's error. */
  type Survey = {
    /** A text to read in the place of the user's `config.toml`, to try an edit before it is made. It counts even with `--safe`. */
    config: string | null;
    /** Libraries in which names are looked up before the user's `plugins` folder. */
    libraries: Array<string>;
  };
  /** Asks for a library's `Manifest`s, which a child process reads, or for that of a program's folder. The fault is one line that names the file. */
  type Describe = {
    /** The library, or the folder with a `plugin.toml`. */
    path: string;
    /** Whether a library is loaded only inside a sandbox that grants nothing, since loading runs its code. */
    sandboxed: boolean;
  };
  /** Has a child process start and stop each plugin of a library, and gives a `CheckReport`. It fails as `Describe` does. */
  type Check = {
    /** The library, or the folder with a `plugin.toml`. */
    path: string;
    /** Config keys for the plugins that take them, each as `KEY=VALUE`. */
    settings: Array<string>;
    /** Whether it may run only inside a sandbox. A program does so anyway, where a back end works. */
    sandboxed: boolean;
  };
  /** What a `Check` found. */
  type CheckReport = {
    /** The library's plugins. */
    manifests: Array<manifest.Manifest>;
    /** Each thing that was checked, in order. */
    findings: Array<control.Finding>;
    /** Whether the library could be declared unmappable; none if that could not be told. */
    fit_to_unmap: boolean | null;
    /** The entries that the plugins added. The `row` of each is its plugin's name. */
    entries: Array<control.Listed>;
  };
  /** One line of a `CheckReport`. */
  type Finding = {
    /** What was checked, such as `ABI` or `threads`. */
    subject: string;
    /** How it went. */
    grade: control.Grade;
    /** What was seen. */
    detail: string;
  };
  /** How one check went. */
  type Grade = "pass" | "fail" | "note";
  /** Stands for a change that has been queued. */
  type Ticket = {
    /** Its number. */
    ticket: number;
  };
  /** Waits until a ticket's change has been made, and no row is starting or stopping. It fails if the change was refused or its row failed. So a plugin's own start must not wait for it. */
  type Wait = {
    /** The ticket's number. */
    ticket: number;
  };
  /** Runs the command, once boot has settled. The reply is the exit code. */
  type Main = {
    /** The arguments that are neither the host's flags, nor bound flags, nor the command's name. */
    args: Array<string>;
  };
  /** Tells the command of a signal. If this call fails, or is not answered within a second, the host shuts down. */
  type Signal = {
    /** `INT`, `TERM` or `HUP`. */
    name: string;
  };
}

/** What a plugin says about itself before it runs. */
export namespace manifest {
  /** What a plugin gets for a config string of the format `FORMAT_FILE_TEXT`. */
  type FileText = {
    /** The file that the config names. */
    path: string;
    /** Its text. */
    text: string;
  };
  /** One plugin of a library. */
  type Manifest = {
    /** The name that a row's `use` gives. */
    name: string;
    /** The plugin's own version. */
    version: string;
    /** One line, shown in `dsh --help` when the plugin is a command. */
    description: string;
    /** The versions of dsh that it works with, as Cargo writes a requirement, such as `>=0.1, <0.3`. */
    dsh?: string | null;
    /** True if it is a command, and so belongs in a row with `command`. A command need not say so. */
    command?: boolean;
    /** The services that it adds before `READY`. */
    provides: Array<string>;
    /** Services that it needs, and stops with. */
    injects: Array<string>;
    /** Services that it needs in order to start, and outlives. */
    follows: Array<string>;
    /** Services that it calls, and neither waits for nor stops with. They may be ones that need it in turn. */
    uses?: Array<string>;
    /** A JSON Schema of its config table, with defaults. Null means that it takes none. */
    config: any;
    /** The variables and flags that feed config keys. */
    bindings: Array<manifest.Binding>;
    /** Files of the workspace that it reads by their names, and that `dsh trust` therefore keeps a copy of. */
    trusts: Array<string>;
    /** What it needs beyond the services above. A sandboxed row is held to that. */
    needs?: needs.Needs;
    /** What it does beyond answering calls. */
    discloses: manifest.Disclosures;
    /** True if it leaves no thread or signal handler behind, so that its library can be closed. */
    unmappable: boolean;
    /** The entries that it adds when its config is the default one. A plugin that gives them does nothing until one is called, so the host may list them and leave it dormant until then. */
    entries?: Array<wire.NewEntry> | null;
  };
  /** A variable or a flag, or both, that set one config key. */
  type Binding = {
    /** The config key. */
    key: string;
    /** The environment variable. */
    variable: string | null;
    /** The flag, without its dashes. It is taken from the arguments of every command, so choose a name of your own. One of the host's flags, also a later one, stays the host's. If the key is a list, each use of the flag adds to it. */
    flag: string | null;
    /** Who may set the variable, and who may see it. */
    class: manifest.Class;
  };
  /** How far a bound variable is trusted. */
  type Class = "plain" | "secret" | "sensitive";
  /** What a plugin tells users that it does. The host shows this and does not enforce it. */
  type Disclosures = {
    /** Hosts that it contacts. */
    contacts: Array<string>;
    /** Places that it writes to. */
    writes: Array<string>;
    /** Programs that it starts. */
    starts: Array<string>;
  };
}

/** What a plugin needs beyond itself. A row with `isolation = "sandbox"` gets that, and nothing else. */
export namespace needs {
  /** The paths, network, variables, services and points that a plugin uses. */
  type Needs = {
    /** The files and folders that it reads. Each is absolute, or begins with `~` or `$WORKSPACE`. */
    read?: Array<string>;
    /** Those that it also changes. */
    write?: Array<string>;
    /** Whether it connects to any address, on this machine too. */
    network?: boolean;
    /** The environment variables that it reads. */
    variables?: Array<string>;
    /** What it calls: a service, the entries of a point, or one method of either, as in `host.mount`. */
    services?: Array<string>;
    /** The points that it adds entries to. */
    points?: Array<string>;
  };
  /** What the host asks of the helper that confines a process. It runs `dsh --run-helper LIBRARY dsh_jail COMMAND…` with this as JSON in a variable. Without a command, the helper prints the name of its back end. */
  type Jail = {
    /** The value of `host.confinement`. */
    backend: string;
    /** What the process can read beside the system's programs and libraries. */
    read: Array<string>;
    /** What it can also change. */
    write: Array<string>;
    /** Whether it can use the network. */
    network: boolean;
    /** Where it starts. */
    cwd: string;
    /** All of its variables. */
    variables: { [key: string]: string };
    /** Whether the command's last argument is the number of a descriptor that it inherits. */
    keeps_descriptor: boolean;
  };
}

/** The payloads of the frames that the host itself writes or reads. */
export namespace wire {
  /** The payload of `START`. */
  type Start = {
    /** Which of the library's plugins to run. */
    plugin: string;
    /** The id of the row. */
    row: string;
    /** The row's config, checked against the schema and with its defaults filled in. */
    config: any;
    /** A folder for what this row keeps between runs. It may not exist yet, unless the row is sandboxed. */
    data: string;
    /** The process-wide state, which plugins read here and never change. */
    environment: wire.Environment;
  };
  /** The folders and variables that dsh was started with. */
  type Environment = {
    /** The workspace, which need not be the process's working directory. */
    cwd: string;
    /** The `dsh` executable. */
    program: string;
    /** The user's dsh folders. */
    folders: wire.Folders;
    /** The variables of the process. Child programs get these. */
    variables: { [key: string]: string };
    /** What `.env` files add to them. These are for dsh alone. */
    file_variables: { [key: string]: string };
    /** The names whose values come from a workspace that the user has not trusted. */
    untrusted_variables: Array<string>;
    /** The secret variables that are unset, because only such a workspace's `.env` has them. */
    ignored_secrets: Array<string>;
    /** When this run of dsh began, in milliseconds since 1970. It is the same after a row's restart. */
    started_at: number;
  };
  /** Where the user's dsh files live. The folders may not exist yet. */
  type Folders = {
    /** What the user writes. */
    config: string;
    /** What dsh and its plugins keep. */
    data: string;
    /** What can be made again. */
    cache: string;
  };
  /** The payload of `ADD`. */
  type NewEntry = {
    /** The list to join. */
    point: string;
    /** Its name there. */
    name: string;
    /** Whatever the point's contract asks for. */
    meta: any;
    /** Higher comes first. Equals are in row order, then in the order that they were added. */
    priority: number;
    /** If set, only a listing with this scope has the entry. */
    scope: string | null;
  };
  /** The context of a `DONE` whose reply the caller may cache. */
  type Cacheable = {
    /** What the reply depends on. */
    cache: wire.Dependencies;
  };
  /** All that a reply depends on, beside its request. The host invalidates the reply when one of these changes, when the entry is removed, and when the callee stops. */
  type Dependencies = {
    /** Keys of the call's context. The reply holds for calls that have the same values there. */
    vary: Array<string>;
    /** The callee's own calls whose cached replies it has used. The caller does not get these. */
    calls: Array<number>;
    /** Numbers that the callee has given to parts of its own state. The caller does not get these. */
    topics: Array<number>;
  };
  /** The payload of `LOG`. */
  type Record = {
    /** `error` and `warn`, which users see, or `info`, `debug` and `trace`. */
    level: string;
    /** The text. */
    message: string;
  };
  /** Why a call or an instance failed. */
  type Fault = {
    /** One of the constants below, or a code of the callee's contract. */
    code: string;
    /** The same for people. */
    message: string;
  };
}

/** `agents`: the handles that front ends use. They follow this service and read the log. */
export namespace agents {
  /** What is known of an open session without reading its log. */
  type OpenSession = {
    /** Its folder. */
    cwd: string;
    /** The activity that opened it, for a subagent. */
    parent: events.Parent | null;
  };
  /** Opens a new session. */
  type Create = {
    /** Its folder; by default, the workspace. */
    cwd: string | null;
    /** The activity that opens it, for a subagent. */
    parent: events.Parent | null;
    /** Whether it begins with a copy of its parent's conversation. Paths in the parent's folder become its own. */
    history?: boolean;
    /** For a branch, its description. */
    branch?: string | null;
  };
  /** Opens a stored session, and ends its last turn if a crash left that open. A session that is open already is left as it is. */
  type Resume = {
    /** The session's id. */
    session: string;
  };
  /** An open session. */
  type Opened = {
    /** Its id. */
    session: string;
    /** Its folder. */
    cwd: string;
    /** How many events it has: subscribe from here to get only new ones. */
    events: number;
  };
  /** For front ends: shows a message to the input hooks, and logs nothing. It fails as `REFUSED` if one refuses it. */
  type Prepare = {
    /** The session's id. */
    session: string;
    /** The message. */
    message: events.UserMessage;
    /** Where its text came from. */
    origin: input.Origin;
    /** Piped text, which is to follow that text after an empty line. */
    piped: string;
    /** How it is to be sent. */
    delivery: input.Delivery;
  };
  /** What the hooks have made of a message. */
  type Prepared = {
    /** The message to send, as `prepared`. None if a hook has consumed it. */
    message: events.UserMessage | null;
    /** What that hook has to say to the user. */
    notice: string;
  };
  /** Runs a turn after those that are already queued, and then its sequels. The reply is the last one's. Cancelling the call cancels them. */
  type Run = {
    /** The session's id. */
    session: string;
    /** What starts the turn. A `prepared` one without content is not logged, so the model goes on from the conversation as it stands. */
    message: events.UserMessage;
    /** Whether the message is one that `Prepare` gave, so that no hook sees it again. */
    prepared?: boolean;
  };
  /** Gives the model a message at its next step, and starts a turn if none takes it. */
  type Steer = {
    /** The session's id. */
    session: string;
    /** The message. */
    message: events.UserMessage;
    /** Whether the message is one that `Prepare` gave, so that no hook sees it again. */
    prepared?: boolean;
  };
  /** Gives the model a message at its next step, whenever that is. It starts and prolongs no turn. */
  type Inject = {
    /** The session's id. */
    session: string;
    /** The message. */
    message: events.UserMessage;
    /** Whether the message is one that `Prepare` gave, so that no hook sees it again. */
    prepared?: boolean;
  };
  /** Takes back a `Steer`ed or `Inject`ed message. Gives false if it is no longer waiting for a step. */
  type Withdraw = {
    /** The session's id. */
    session: string;
    /** The message, as it was given. */
    message: events.UserMessage;
  };
  /** Ends a turn at once, with the outcome `limit`. Its calls get their results as after a cancel, and queued turns still run. It does not wait, so a hook of that very turn may call it. */
  type Halt = {
    /** The session's id. */
    session: string;
    /** The turn's number. If that turn is over, nothing happens. */
    turn: number;
    /** Which limit it has reached. */
    reason: string;
  };
  /** Cancels the running turn and the queued ones, and waits until the log shows it. */
  type Cancel = {
    /** The session's id. */
    session: string;
  };
  /** Waits until no turn is running or queued. */
  type WhenIdle = {
    /** The session's id. */
    session: string;
  };
  /** Waits until the session is next cancelled, cleared or closed, so that work on its behalf can end. */
  type WhenCancelled = {
    /** The session's id. */
    session: string;
  };
  /** Cancels, then makes the model forget the conversation. The log keeps it. */
  type Clear = {
    /** The session's id. */
    session: string;
  };
  /** Cancels, then closes the session. It stays in the store. */
  type Close = {
    /** The session's id. */
    session: string;
  };
  /** For loops, between steps: moves the running turn's waiting messages into the log. */
  type Admit = {};
  /** What `Admit` moved. */
  type Admitted = {
    /** Whether a steering message was among them, which the model should answer in this turn. */
    steered: boolean;
  };
  /** Runs a turn that an action drives in the place of the loop, after those that are already queued. So a plugin's change of the session and its files is one step for `/rewind`. The turn has no message and no sequel. */
  type Act = {
    /** The session's id. */
    session: string;
    /** The name of the action. */
    action: string;
  };
  /** Copies the messages that a nested session has had since it was created into the running turn of its parent, which is the call's. Paths in its folder become the parent's. */
  type Merge = {
    /** The nested session. It must be open, and not in a turn. */
    session: string;
  };
  /** Asks which loops the call's session can have. */
  type ListLoops = {};
  /** The loops that can be chosen. */
  type Loops = {
    /** The name of the one that the session's next turn gets. */
    current: string;
    /** All of them, that of the profile first. */
    loops: Array<agents.LoopInfo>;
  };
  /** A loop that can be chosen. */
  type LoopInfo = {
    /** Its name. */
    name: string;
    /** What its plugin says of itself. */
    description: string;
  };
  /** Chooses the loop of the call's session, from its next turn on. It fails if that loop cannot start. */
  type ChooseLoop = {
    /** The loop's name. */
    name: string;
  };
}

/** `approval`: whether an action may go ahead. Without an answer from this service, nothing goes past the sandbox. */
export namespace approval {
  /** Asks whether changes within the sandbox need a `Decide` too. */
  type Oversees = {};
  /** Asks whether anything that goes past the sandbox could be approved for the call's session now: a user or a reviewing model is there, and the policy does not refuse everything. */
  type Attended = {};
  /** Asks whether an action may go ahead, which can take as long as a person does. A fault is a no. */
  type Decide = {
    /** What would be done, as a verb: `run`, `write`, `remove`, `call`, `mount`, `install`, or one of the caller's own. `grant` lets the session use a folder or a socket from then on. `type` gives a running program the input that is in the details of the kind `command`. */
    action: string;
    /** To what: a whole command, a real path, a tool's name. A saved rule is for exactly this. */
    subject: string;
    /** The folder that a command would run in. */
    folder: string | null;
    /** All that whoever decides must see, such as the command or the diff. */
    details: Array<user.Detail>;
    /** Whether the sandbox would not confine it. */
    beyond: boolean;
    /** Why the model wants it, in the model's words. */
    reason: string | null;
    /** Whether only a person may allow it, and only once: no rule and no model. */
    sensitive: boolean;
  };
  /** The answer. The default is no. */
  type Decision = {
    /** Whether it may go ahead. */
    allowed: boolean;
    /** If not, what the model is told. */
    message: string;
  };
  /** Asks for the named choices of what a session may do. */
  type Presets = {};
  /** A sandbox level and an approval policy, under one name. */
  type Preset = {
    /** Its name. */
    name: string;
    /** What it allows. */
    description: string;
    /** Whether it is in force for the call's session, or for a new one. None need be. */
    current: boolean;
  };
  /** Puts a preset in force for the call's session. Call it only when the user has said so. */
  type Choose = {
    /** The preset's name. */
    name: string;
  };
}

/** `archive`: all stored sessions, in the present store and in those that were used before. `agents` provides it. Front ends use this module's functions to list, find, read, search, fork, import and delete sessions. Where no row provides the service, they keep to the present store, and cannot search, fork or import. */
export namespace archive {
  /** Lists the sessions of all stores, each once, the one most recently written first. An earlier store that cannot be opened is named in a warning. */
  type ListAll = {};
  /** Asks for the present store and then the earlier ones, which it opens. */
  type Stores = {};
  /** A store. The default value stands for the present one. */
  type Store = {
    /** What `Forget` knows it by. */
    id: string;
    /** Its plugin and its place, for people. */
    name: string;
    /** The name under which it answers as `Sessions` does. */
    service: string;
    /** Whether new sessions go elsewhere now. */
    earlier: boolean;
    /** Whether other people may read it. */
    shared: boolean;
    /** Why it cannot be opened, and what to do about that. */
    problem: string | null;
  };
  /** Asks which store has the most of a session. It moves nothing. */
  type Locate = {
    /** The session's id. */
    session: string;
  };
  /** Deletes a closed session from every store, with its subagents and what plugins have kept for them. What a fork still needs stays. The reply has the ids of all deleted sessions. */
  type Discard = {
    /** The sessions' ids. If one is absent or in use, nothing is deleted. */
    sessions: Array<string>;
  };
  /** Moves the sessions of the earlier stores into the present one. Call it only if the user has asked for that. */
  type Migrate = {
    /** Whether to take from a shared store even the sessions whose folders are not on this machine. */
    all: boolean;
  };
  /** What became of one session in a `Migrate`. */
  type Migrated = {
    /** Its id. */
    session: string;
    /** Why it stays where it was. */
    problem: string | null;
  };
  /** Takes note of the present store if it has sessions, so that they are found after a swap. Storing a session does this too. */
  type Remember = {};
  /** Stops looking in an earlier store. Its sessions are left as they are. */
  type Forget = {
    /** The store's id. */
    store: string;
  };
  /** Hides a session while it is being copied in. If the process ends first, a later one deletes it. */
  type Stage = {
    /** The session's id. */
    session: string;
    /** The service of its store. */
    service: string;
    /** Whether the writing has ended. */
    done: boolean;
  };
  /** Searches every store that can be opened. The hits are in the order of a `ListAll`. */
  type SearchAll = {
    /** What to look for. */
    search: sessions.Search;
  };
  /** Copies a session into a new one that is nested in none. Events after the cut whose type ends in `.choice` come along: they are settings, such as the permissions. */
  type ForkSession = {
    /** The original's id. */
    session: string;
    /** The last turn to copy; by default, all that can be read is copied. */
    turn: number | null;
    /** Where the session's folder is now, if it has been moved. */
    cwd?: string | null;
  };
  /** A new session that `ForkSession` made. */
  type Fork = {
    /** Its id. */
    session: string;
    /** How many turns it has. */
    turns: number;
    /** How many events it has. */
    events: number;
    /** Whether it ends early, where the original is damaged. */
    salvaged: boolean;
  };
  /** Stores a whole session under the id in its first event, or nothing of it. It overwrites none. The reply is the id. */
  type Import = {
    /** The session's events. */
    events: Array<sessions.RawEvent>;
  };
}

/** `branches`: trying something on a copy of a session, and keeping it only if it is good. A branch is a nested session. It has the conversation so far and a private copy of the workspace, and spends from its parent's budget. Each call is made in the parent's context. */
export namespace branches {
  /** Opens a branch. One that is opened in a turn is discarded at that turn's end, and any other when its parent closes. */
  type Open = {
    /** A few words for the user, such as `attempt 2`. */
    description: string;
    /** The name of its loop; by default, the parent's. A loop that opens branches must name another one than itself. */
    loop?: string | null;
  };
  /** An open branch. */
  type Branch = {
    /** The id of its session, by which the other requests name it. */
    session: string;
    /** Its copy of the parent's folder. */
    cwd: string;
  };
  /** Runs a turn in a branch. Cancelling the call cancels it. */
  type Run = {
    /** The branch's session. */
    branch: string;
    /** What starts the turn. Without it, the model goes on from the conversation as it stands. */
    message?: events.UserMessage | null;
  };
  /** Runs a shell command in a branch's folder, in its sandbox. The model is not told of it. */
  type Exec = {
    /** The branch's session. */
    branch: string;
    /** The command. */
    command: string;
    /** How long it may take; by default, 10 minutes. */
    timeout_seconds?: number | null;
  };
  /** How an `Exec` ended. */
  type Executed = {
    /** Its exit code; none if a signal or the time-out ended it. */
    code: number | null;
    /** The end of what it printed, on stdout and stderr, with secrets hidden as in a tool's result. */
    output: string;
  };
  /** Asks what has become of a branch's files since it was opened. */
  type Diff = {
    /** The branch's session. */
    branch: string;
  };
  /** What an `Adopt` would bring. */
  type Difference = {
    /** The files, by their paths from the branch's folder. */
    files: Array<changes.ChangedFile>;
    /** A unified diff, or the start of a long one, with secrets hidden as in a tool's result. */
    text: string;
  };
  /** Brings a branch's files and messages to the parent, all or none, and ends the branch. Between the parent's turns it is a turn of its own. So `/rewind` undoes it. */
  type Adopt = {
    /** The branch's session. It must not be in a turn. */
    branch: string;
    /** Why it is the one, for the user. */
    reason: string;
    /** Whether it goes on despite a conflict. The parent's version of such a path stays, and the branch's is put in a new folder of the workspace. */
    keep_both?: boolean;
  };
  /** What an `Adopt` has brought. */
  type Adopted = {
    /** The files that have changed, by their paths from the parent's folder. */
    files: Array<string>;
    /** How the branch's last turn ended. */
    result: turn.TurnResult;
    /** If both were kept of any path, a sentence for the user that says which, and where. */
    conflicts?: string | null;
  };
  /** Cancels a branch and removes its files. Its log stays. */
  type Discard = {
    /** The branch's session. */
    branch: string;
    /** Why, for the user. */
    reason: string;
  };
  /** `branch.end`, in the parent's log. The branch began there with a `SubagentStart`. */
  type BranchEnd = {
    /** The branch's session. */
    session: string;
    /** The description that it was opened with. */
    description: string;
    /** Whether it was adopted, and not discarded. */
    adopted: boolean;
    /** Why. */
    reason: string;
    /** How many files it has brought. */
    files: number;
  };
}

/** `changes`: what has become of the files in a turn or in a whole session, whoever changed them. */
export namespace changes {
  /** Asks for the changed files. A running turn counts as far as it has come. */
  type List = {
    /** The turn's number; by default, the whole session, less what has been rewound or reverted. */
    turn: number | null;
  };
  /** The changed files. */
  type Listing = {
    /** The files, by path. */
    files: Array<changes.ChangedFile>;
    /** Why the changes of commands and subagents are missing, if they are. */
    incomplete: string | null;
  };
  /** A file that has changed. */
  type ChangedFile = {
    /** Its path, from the session's folder if it lies in it. */
    path: string;
    /** What has become of it. */
    kind: changes.ChangeKind;
    /** How many lines its diff adds. */
    added: number;
    /** How many lines its diff removes. */
    removed: number;
    /** Why its diff has no lines, such as that it is binary. */
    note: string | null;
  };
  /** What has become of a file. */
  type ChangeKind = "added" | "deleted" | "modified";
  /** Asks for one file's diff. */
  type Diff = {
    /** As in `List`. */
    turn: number | null;
    /** The file, as it is listed. */
    path: string;
  };
  /** One file's change. */
  type FileDiff = {
    /** The file. */
    file: changes.ChangedFile;
    /** A unified diff with git's headers. Bytes that are not UTF-8 become U+FFFD. */
    text: string;
  };
  /** Takes one file back to just before a turn, and tells the model. It fails while a turn is running. Call it only when the user has said so. */
  type Revert = {
    /** The turn's number; by default, the first. */
    turn: number | null;
    /** The file, as it is listed. */
    path: string;
    /** Whether to overwrite somebody else's change, and not fail as `CONFLICT`. */
    force: boolean;
  };
}

/** `session.cleanup`: for plugins that keep files or other things for sessions, outside their logs. When a session is deleted, each entry says which of its things the session's events refer to, and which those of the remaining sessions do. It then removes what nobody needs. */
export namespace cleanup {
  /** Which events refer to a plugin's things. */
  type Cleaner = {
    /** A text that the JSON of every such event contains, such as its type. Without one, the entry gets no `References` call, which suits things that belong to one session alone. */
    marker: string | null;
  };
  /** Asks for the names of the things that these events refer to. The plugin chooses the names. */
  type References = {
    /** Events that have the marker, from any number of sessions. An imported log may say anything. */
    events: Array<events.Event>;
  };
  /** Has the plugin remove things, just before the logs go. A fault keeps the logs, so that the user can try again. */
  type Clean = {
    /** The sessions that are being deleted. */
    sessions: Array<string>;
    /** The things that they refer to, and no other session does. */
    unused: Array<string>;
    /** The things that they refer to, and that another session, such as a fork, still needs. */
    needed: Array<string>;
    /** When the logs began to be read, in milliseconds since 1970. A running session may need what it has used since. */
    read_at: number;
  };
}

/** `input.complete`: what a front end offers while the user types. */
export namespace completion {
  /** When an entry is asked. */
  type Completer = {
    /** Punctuation characters, such as `@`. It is asked while the word before the cursor begins with one. */
    triggers: string;
    /** Whether the trigger must begin the input instead, as a command's slash does. */
    at_start: boolean;
  };
  /** Asks what may stand before the cursor. */
  type Complete = {
    /** The input up to the cursor. */
    text: string;
    /** Its end, from the trigger on. */
    word: string;
  };
  /** The choices that fit. Front ends show them in this order, and filter none out. */
  type Completions = {
    /** The end of the text that a choice replaces; by default, the word with its trigger. */
    replaces: string | null;
    /** The choices. The first 200 count. */
    choices: Array<completion.Completion>;
  };
  /** One choice. */
  type Completion = {
    /** What goes into the input. */
    value: string;
    /** What may follow it, such as `[NAME]`. */
    usage: string;
    /** What it means. */
    description: string;
    /** Whether the word goes on, as after a folder's name. Otherwise a space follows it. */
    partial: boolean;
  };
}

/** What users, models and tools say to each other, in no provider's dialect. */
export namespace content {
  /** One part of a message. */
  type Block = {
    type: "text";
    /** The text. */
    text: string;
  } | {
    type: "reasoning";
    /** The text, which may be empty. */
    text: string;
    /** What the provider wants back with it, such as a signature. Only its adapter reads this. */
    opaque?: any | null;
  } | {
    type: "image";
    /** Such as `image/png`. */
    media_type: string;
    /** The file, in Base64. */
    data: string;
  } | {
    type: "tool_call";
    /** In the log, not empty and unique within its reply. In a `Message`, unique in the session. */
    id: string;
    /** The tool. */
    name: string;
    /** In the log, the model's text, even if that is cut or empty. In a `Message`, a JSON object. */
    arguments: string;
  } | {
    type: "unknown";
  };
  /** A call as the model made it. */
  type ToolCall = {
    /** In the log, not empty and unique within its reply. In a `Message`, unique in the session. */
    id: string;
    /** The tool. */
    name: string;
    /** In the log, the model's text, even if that is cut or empty. In a `Message`, a JSON object. */
    arguments: string;
  };
  /** A tool as the model is told of it. */
  type ToolSpec = {
    /** Its name. */
    name: string;
    /** What it does. */
    description: string;
    /** A JSON Schema of its arguments. */
    parameters: any;
    /** For a program only: a JSON Schema of its result's `data`. */
    returns?: any | null;
  };
  /** One message of a request, derived from the log. Each assistant message is followed at once by one result for each of its calls, in their order. */
  type Message = {
    role: "user";
    /** Text and images. */
    content: Array<content.Block>;
  } | {
    role: "assistant";
    /** Reasoning, text and tool calls. */
    content: Array<content.Block>;
    /** The adapter that produced it. */
    adapter: string;
    /** The model that produced it. */
    model: string;
  } | {
    role: "tool";
    /** The call's id. */
    id: string;
    /** The tool's name. */
    name: string;
    /** Text and images. It may be empty. */
    content: Array<content.Block>;
    /** Whether the call failed. */
    is_error: boolean;
  } | {
    role: "unknown";
  };
  /** The tokens of one request, as the provider counted them. */
  type Usage = {
    /** All input, cached or not. */
    input: number;
    /** The part of the input that was read from the provider's cache. */
    cache_read: number;
    /** The part of the input that was written to it. */
    cache_write: number;
    /** All output, reasoning included. */
    output: number;
    /** The part of the output that was reasoning. */
    reasoning: number;
  };
}

/** What the agent's contracts keep in a call's context. */
export namespace context {
  /** On whose behalf a call is made. `agents` sets it for a turn, and nested calls inherit it. A turn takes nothing from the context of whoever started it, so it runs alike when it is queued, steered or resumed. A nested session's one tie to its opener is the `Parent` in its first event: policy that must pass to it, such as permissions, follows that. */
  type CallContext = {
    /** The session, which is also the scope to list entries with. */
    session?: string | null;
    /** The session's folder. One process serves many, so relative paths start here. */
    cwd?: string | null;
    /** The turn's number. */
    turn?: number | null;
    /** The event that this activity is nested under: inside a tool, its `tool.call`. */
    parent?: number | null;
    /** Whether a program makes the call, and not the model. A tool then gives its whole result, in a form that code can use. */
    program?: boolean;
  };
}

/** What a session has spent, as its log tells it. One log has it all, because `agents` copies each request of a nested session into the logs of the sessions around it. Ask `Spent` about an open session, or give any events to a `Tally`. */
export namespace cost {
  /** One request that was billed. */
  type Bill = {
    /** The model, or else the row that made the request. */
    model: string;
    /** The tokens, as far as they are known. */
    usage: content.Usage;
    /** The dollars, if they are known. */
    cost_usd: number | null;
  };
  /** `subagent.usage`: a request of a session that is nested in this one, at any depth. */
  type NestedUsage = {
    /** That session. */
    session: string;
    /** The request. */
    bill: cost.Bill;
  };
  /** The sum of some requests. */
  type Spending = {
    /** How many they are. */
    requests: number;
    /** How many of them have an unknown cost. */
    unpriced_requests: number;
    /** Their tokens. */
    usage: content.Usage;
    /** Their cost in dollars. It is null if that of any one is unknown. */
    cost_usd: number | null;
    /** The dollars for those whose cost is known. */
    priced_usd: number;
  };
  /** All that a session has spent, with its nested sessions. A rewind or a clear takes nothing away. */
  type Costs = {
    /** The sum. That of a fork starts from zero. */
    total: cost.Spending;
    /** The same for each model. */
    models: { [key: string]: cost.Spending };
    /** For a fork, what the events that were copied had cost its original. */
    inherited?: cost.Spending | null;
    /** How many events of the log this covers. */
    events: number;
  };
}

/** `doctor.check`: what plugins add to `dsh doctor`. */
export namespace doctor {
  /** Asks a check what it finds. It changes nothing, contacts nobody, and answers within ten seconds. */
  type Examine = {};
  /** One finding of a check. */
  type Diagnosis = {
    /** A failing one makes `dsh doctor` exit with 1. */
    grade: control.Grade;
    /** What was seen. */
    detail: string;
    /** What the user can do about it. */
    remedy: string | null;
  };
}

/** `engine`: runs TypeScript that can reach nothing but its caller. */
export namespace engine {
  /** Runs a program until its result has come and no request is open; if that is null, also no timer. Cancelling the call stops it. A fault's message gives the line in the source. A rejection that nothing has handled by then is its failure, as is an error in a timer. If it has a global function `onerror`, that gets such errors at each pause instead. */
  type Run = {
    /** The program. */
    source: engine.Source;
    /** JavaScript for a function `(request, main)` that sets up globals, calls `main()` and gives the result. `request(name, input)` makes a `Step::Request`, and gives a promise of its `Answer`. Without a prelude, the program runs as it is. */
    prelude: string | null;
    /** What it may use. */
    limits: engine.Limits;
  };
  /** The body of an async function, in TypeScript. It may `await` and `return`, and has no modules. */
  type Source = {
    /** What errors call it, such as `program.ts`. */
    name: string;
    /** Its text. */
    text: string;
  };
  /** What a program may use. Limits that are not given, as on memory, are the engine's own. */
  type Limits = {
    /** How long it may compute without waiting for an answer or a timer. */
    busy_ms: number | null;
  };
  /** What a running program does. */
  type Step = {
    type: "print";
    /** The line, without its end. */
    text: string;
  } | {
    type: "request";
    /** What to answer. No other run has this one. */
    id: number;
    /** What the prelude calls it. */
    name: string;
    /** What goes with it. */
    input: any;
  } | {
    type: "unknown";
  };
  /** Settles a request. An answer to a run that is over is dropped. */
  type Answer = {
    /** The request's id. */
    id: number;
    /** What the promise gives or, with an `error`, the further fields of that. */
    value: any;
    /** Rejects the promise, with an `Error` that has this message. */
    error: string | null;
  };
  /** Reads a program and runs none of it. It fails as `Run` would for an error of syntax. */
  type Check = {
    /** The program. */
    source: engine.Source;
  };
  /** Asks for the last lines that a script has printed or thrown. */
  type ReadJournal = {};
}

/** The session format: an append-only list of events, from which all else is derived. A plugin may append types of its own, named after itself, as in `poll.answer`. Readers keep them and skip them. A type that ends in `.choice` is a setting. dsh keeps for itself, and for its later versions, the types that begin with `session.`, `turn.`, `user.`, `context.`, `model.`, `tool.`, `side.` or the name of a bundled plugin. */
export namespace events {
  /** One event. As JSON it is one line of a log. */
  type Event = {
    /** Its place in the session, from 0 and without gaps. */
    seq: number;
    /** When it was appended, in milliseconds since 1970. */
    time: number;
    /** Its type, which says what `data` holds. */
    type: string;
    /** The turn that it belongs to, from 1. */
    turn?: number | null;
    /** The `seq` of the event that it is nested under. */
    parent?: number | null;
    /** Whether it changes what the model sees, so that a reader that does not know its type must refuse the session. It is for dsh's own later types; those of format 1 go without it. */
    must_understand?: boolean;
    /** The rest, unparsed. */
    data: any;
  };
  /** `session.start`: always event 0. */
  type SessionStart = {
    /** The session's `FORMAT`. */
    format: number;
    /** Its id: ASCII letters, digits, `-` and `_`. */
    id: string;
    /** Its folder. */
    cwd: string;
    /** The activity in another session that opened it. */
    parent?: events.Parent | null;
    /** For a branch, its description. */
    branch?: string | null;
    /** For a fork, the last event that was copied. Each event has the `seq` that it has there. */
    forked_from?: events.Parent | null;
    /** How many of its events were written in another folder, before an import gave it this one. The files that they name are not this session's. */
    imported_events?: number | null;
    /** The `folder_id` of its folder. */
    folder_id?: string | null;
    /** Where its folder was before it was moved. Its earlier events name files by those paths. */
    moved_from?: Array<string>;
  };
  /** `session.title`: the user has named the session. */
  type Titled = {
    /** Its name. */
    title: string;
  };
  /** `session.provenance`: what runs the session from here on. It comes before the first turn, and after each change. */
  type Provenance = {
    /** dsh's version. */
    version: string;
    /** The rows, in order. */
    rows: Array<control.ComposedRow>;
  };
  /** An event of another session. */
  type Parent = {
    /** That session. */
    session: string;
    /** The event's `seq`. */
    event: number | null;
  };
  /** `turn.start`. */
  type TurnStart = {};
  /** `turn.end`. Every tool call of the turn has its result before this. */
  type TurnEnd = {
    /** How it ended. */
    outcome: events.Outcome;
    /** Why, unless it is done. */
    reason?: string | null;
    /** How long it took. After a crash, that is up to its last event. */
    duration_ms: number;
    /** The loop's answer, or as much of it as there is. */
    answer: string;
    /** Whether no `model.reply` of the turn has the answer as its text, so that a front end must show it from here. */
    answer_is_new?: boolean;
    /** The tokens that were billed during the turn, with side requests and nested sessions. Older logs lack it. */
    usage?: content.Usage | null;
    /** What those cost, in dollars. It is null if that is unknown. */
    cost_usd: number | null;
    /** Then, how many requests have an unknown cost. */
    unpriced_requests?: number | null;
    /** And the dollars for the other requests. */
    priced_usd?: number | null;
    /** The first 1,000 calls that were denied during the turn, with those of nested sessions. */
    denied: Array<events.Denial>;
  };
  /** A call that a policy, a guard, a hook or the user has denied. As `subagent.denial`, that of a nested session. */
  type Denial = {
    /** The call's id. */
    id: string;
    /** The tool. */
    name: string;
    /** The start of what the model was told. */
    reason: string;
    /** The session that made the call, if it is a nested one. */
    session?: string | null;
  };
  /** How a turn ended. */
  type Outcome = "done" | "cancelled" | "limit" | "failed";
  /** `user.message`: what the model reads in the user's role. */
  type UserMessage = {
    /** Text and images. */
    content: Array<content.Block>;
    /** The plugin that wrote it, if the user did not. */
    source?: string | null;
  };
  /** `context.setup`: the system prompt and the tools of every request until the next such event. */
  type Setup = {
    /** The system prompt. */
    system: string;
    /** The tools. */
    tools: Array<content.ToolSpec>;
  };
  /** `context.message`: a message of another session, which the model reads as one of this session's. It is how a nested session gets its parent's conversation, and a parent that of a branch. It must be understood. */
  type CopiedMessage = {
    /** The session that it is copied from. */
    session: string;
    /** The plugin that wrote it, for a user message. */
    source?: string | null;
    /** The message. */
    message: content.Message;
  };
  /** `context.clear`: later requests leave out all earlier messages. */
  type Cleared = {};
  /** `context.prune`: later requests have only the start and the end of some messages' text, and none of their images. A model's own messages stay whole. */
  type Pruned = {
    /** The messages, each by the `seq` of its event. */
    messages: Array<number>;
    /** How many bytes of each one's text stay. */
    keep_bytes: number;
    /** What to tell the user. */
    notice?: string | null;
  };
  /** `context.summary`: in later requests, one user message stands for the conversation's first ones. */
  type Summary = {
    /** The last message that it replaces, by the `seq` of its event. The results that follow that one go too. If it is no longer in the conversation, or results are owed to it, nothing changes. */
    through: number;
    /** The user messages among them that stay, ahead of the summary. */
    kept: Array<number>;
    /** What the model reads. */
    content: Array<content.Block>;
    /** What to tell the user. */
    notice?: string | null;
  };
  /** `context.rewind`: the messages are again what they were just before an earlier event, whatever has become of them since. The latest `Setup` stays. It is refused during a turn. */
  type Rewound = {
    /** That event's `seq`. */
    before: number;
    /** What to tell the user. */
    notice?: string | null;
  };
  /** `model.request`: one attempt. The model gets what the events before this one derive. */
  type ModelRequest = {
    /** The route's name. */
    route: string;
    /** Its adapter. */
    adapter: string;
    /** Its model. */
    model: string;
    /** How hard the model was told to think, if it was told. */
    effort?: string | null;
    /** What the loop and the hooks changed. */
    overrides: llm.Overrides;
  };
  /** `model.reply`: a reply. Its parent is its request. */
  type ModelReply = {
    /** Reasoning, text and tool calls. */
    content: Array<content.Block>;
    /** Why the model stopped. */
    stop: llm.Stop;
    /** The adapter that produced it. */
    adapter: string;
    /** The model that produced it. */
    model: string;
    /** The tokens, if the provider told them. */
    usage?: content.Usage | null;
    /** What it cost, in dollars, if that is known. */
    cost_usd?: number | null;
    /** From the request to the first delta. */
    first_token_ms?: number | null;
    /** From the request to the reply's end. */
    duration_ms: number;
    /** Of the body that was sent, if the adapter told it. */
    sent?: llm.Checksum | null;
  };
  /** `model.failure`: an attempt that gave no reply. Its parent is its request. */
  type ModelFailure = {
    /** What went wrong. */
    error: llm.ModelError;
    /** The wait before the next attempt, if there will be one. */
    retry_in_ms?: number | null;
    /** The route that takes over instead, for the rest of the turn. */
    fallback?: string | null;
    /** The tokens, if a whole reply came and was billed, but was of no use. */
    usage?: content.Usage | null;
    /** What it cost, in dollars, if that is known. */
    cost_usd?: number | null;
    /** From the request to the failure. */
    duration_ms: number;
    /** Of the body that was sent, if the adapter told it. */
    sent?: llm.Checksum | null;
  };
  /** `side.view`: what a side request shows a model, such as one for a summary or a review. It has no tools, and is no part of the conversation. Pass its `seq` to `Generate`. */
  type View = {
    /** The plugin that asks. */
    source: string;
    /** The system prompt. */
    system: string;
    /** How many of the conversation's first messages come first, as they stand at this event. The results of the last one's calls come with it. */
    history: number;
    /** The user message that follows them. */
    content: Array<content.Block>;
  };
  /** `tool.call`: a tool is about to run. A call that is refused has only a result. Its parent is the reply that made the call or, for a call from inside a tool, that `tool.call`. */
  type ToolStart = {
    /** The call's id, unique under its parent. */
    id: string;
    /** The tool. */
    name: string;
    /** The arguments that it gets, after checks and hooks. */
    arguments: any;
    /** What sort of thing the tool does. */
    kind: tools.ToolKind;
    /** How the tool wants the call to be shown. */
    view?: view.ToolView | null;
  };
  /** `tool.result`: the one result of a call. It has the call's parent and id. */
  type ToolResult = {
    /** The call's id. */
    id: string;
    /** The tool. */
    name: string;
    /** What the model reads. */
    content: Array<content.Block>;
    /** Whether the call failed, or was refused or stopped. */
    is_error: boolean;
    /** Whether a policy, a guard, a hook or the user refused it. */
    denied?: boolean;
    /** Why it did not get to its own end, if that was no failure. Older logs have only `denied`. */
    ended?: events.Ended | null;
    /** Facts for programs and front ends, which the model does not read. */
    data?: any | null;
    /** What front ends show in the place of the text. */
    view?: view.ToolView | null;
    /** How long the tool ran, without the waits for the user. */
    duration_ms: number;
    /** How long the call waited for the user, before the tool began or beneath it. Nested calls and awaited subagents count too. */
    waited_ms?: number | null;
    /** When it waited. */
    waits?: Array<events.Wait>;
  };
  /** Why a call did not get to its own end, though it did not fail. */
  type Ended = "refused" | "stopped";
  /** A time in which a call waited for the user. */
  type Wait = {
    /** When it began, in milliseconds since 1970. */
    time: number;
    /** How long it lasted. */
    duration_ms: number;
  };
}

/** `files`: how tools reach files, so that one plugin can enforce a policy on all of them. A relative path starts at the folder in the call's context, or else at the workspace. A leading `~` is the user's home folder. */
export namespace files {
  /** Bytes. In JSON they are a Base64 string. */
  type Data = string;
  /** Streams a regular file in chunks. Drop the call when you have enough. */
  type Read = {
    /** The file. */
    path: string;
  };
  /** Stands for the content that was read. */
  type Version = {
    /** A token that means something only to the service that gave it. */
    token: string;
  };
  /** Asks where a path leads and when the file there last changed, without reading it. The file need not exist. A provider may lack this method. */
  type Stat = {
    /** The file. */
    path: string;
  };
  /** What `Stat` found. */
  type Status = {
    /** The absolute path without links, which is the same for every way to spell it. */
    real_path: string;
    /** The file's size in bytes, if it exists. */
    size: number | null;
    /** When its content last changed, in microseconds since 1970, if it exists. */
    modified_us: number | null;
  };
  /** Replaces a file's content, or creates it and its folders. Its links, owner, mode and extended attributes stay. The write is all or nothing, also across a kill or a power cut. */
  type Write = {
    /** The file. */
    path: string;
    /** Its new content. */
    data: files.Data;
    /** Fails as `CHANGED` unless the file is still this version. */
    expect: files.Version | null;
    /** Fails as `CHANGED` if the file exists. */
    expect_absent: boolean;
    /** Asks to go past the sandbox, for this reason. The user decides. */
    escalate: string | null;
  };
  /** Removes a regular file, under the same policy as a `Write`. */
  type Remove = {
    /** The file. */
    path: string;
    /** Fails as `CHANGED` unless the file is still this version. */
    expect: files.Version | null;
    /** Asks to go past the sandbox, for this reason. The user decides. */
    escalate: string | null;
  };
  /** A file is about to be written or removed, which may yet fail. It need not exist. When a branch is adopted, the call's context has `literal_path`: the path may then be a link or a folder, and means that itself. */
  type Changing = {
    /** Its absolute path. */
    path: string;
    /** For a write, the SHA-256 of the new content, in hexadecimal. After a crash, it tells whether the write took place. */
    sha256: string | null;
    /** Whether the file is to be removed. */
    removal: boolean;
  };
  /** A file has been written or removed. This is left out if the call is cancelled first. */
  type Changed = {
    /** Its absolute path. */
    path: string;
  };
  /** Paths on this machine are about to change together, as in the adoption of a branch. Each means itself, and may be a link or a folder. A hook without this method gets a `Changing` for each. */
  type ChangingMany = {
    /** The changes. */
    paths: Array<files.Changing>;
  };
  /** Those paths have changed. A hook without this method gets a `Changed` for each. */
  type ChangedMany = {
    /** The changes. */
    paths: Array<files.Changed>;
  };
  /** What a write did. */
  type Written = {
    /** Whether the file is new. */
    created: boolean;
  };
  /** Lists one folder, with what ignore files name, and without what the sandbox hides. A provider may lack this method. */
  type ListFolder = {
    /** The folder; by default, the session's. */
    path: string | null;
    /** The most entries to give; by default, 1,000. */
    limit: number;
  };
  /** What is in a folder. */
  type Folder = {
    /** Its folders and then its files, each by name. */
    entries: Array<files.FolderEntry>;
    /** How many there are in all. */
    total: number;
  };
  /** A file or a folder within a `Folder`. */
  type FolderEntry = {
    /** Its name. Bytes that are not UTF-8 become U+FFFD. */
    name: string;
    /** Whether it is a folder, or a link to one. */
    is_folder: boolean;
  };
  /** Finds files by name, leaving out what ignore files name. */
  type Glob = {
    /** The pattern. One without a `/` is matched against file names, at any depth. */
    pattern: string;
    /** The folder to search; by default, the session's. */
    path: string | null;
    /** The most paths to give; by default, 1,000. */
    limit: number;
  };
  /** The files that were found. */
  type Found = {
    /** Their paths, in order, relative to the session's folder where they lie in it. */
    paths: Array<string>;
    /** How many there are in all. */
    total: number;
    /** What could not be searched. */
    skipped: files.Skipped | null;
  };
  /** The files and folders that a search should have covered and could not. */
  type Skipped = {
    /** How many there are. */
    count: number;
    /** One of them, and why. */
    example: string;
  };
  /** Finds lines by a regular expression, leaving out binary files and what ignore files name. */
  type Grep = {
    /** The expression, in the syntax of Rust's `regex`. */
    pattern: string;
    /** The file or folder to search; by default, the session's folder. */
    path: string | null;
    /** A pattern, as in `Glob`, that files must match; after a `!`, one that they must not. */
    include: string | null;
    /** Whether case is ignored. */
    ignore_case: boolean;
    /** How many lines to give before and after each match. */
    context: number;
    /** The most matching lines to give; by default, 1,000. */
    limit: number;
    /** The most characters to give of each line; by default, 2,000. */
    max_line_chars: number;
  };
  /** The lines that were found, by path and then by number. */
  type Matches = {
    /** The lines. */
    lines: Array<files.Line>;
    /** Whether there are matches past the limit. */
    more: boolean;
    /** What could not be searched. It is given only if there are no `more`. */
    skipped: files.Skipped | null;
  };
  /** One line of a file. */
  type Line = {
    /** The file, relative to the session's folder if it lies in it. */
    path: string;
    /** The line's number, from 1. */
    number: number;
    /** Its text, without the line break. A `…` marks where a long one was cut. */
    text: string;
    /** False for a line of context. */
    matched: boolean;
  };
}

/** Filters: a hook, a prompt section or a tool says in its meta when it has nothing to do. It is not called then. That saves a call at each step, and lets a dormant row sleep on. A filter only spares calls: the handler must still answer rightly if it is called anyway. */
export namespace filter {
  /** When an entry applies: only if all that is set here holds. It is the field `only` of the entry's meta. */
  type Filter = {
    /** The session's log has an event of each of these types. */
    events?: Array<string>;
    /** The running turn has no event of this type yet. */
    turn_lacks?: string | null;
    /** The session is nested less deep than this. At 1 it is nested in no other. */
    depth_below?: number | null;
    /** The session has these entries. */
    entries?: Array<filter.NeededEntries>;
    /** The model makes the call, and not a program. */
    outside_programs?: boolean;
    /** For `llm.after`, `tool.after` and `turn.after`: the attempt or the call has failed, or the turn is not done. */
    after_failure?: boolean;
    /** For the hooks around a tool: the tool is not read-only. */
    not_read_only?: boolean;
    /** For the hooks around a tool: the tool is not confined. */
    not_confined?: boolean;
    /** For the hooks around a tool: the arguments, as JSON, contain this text. */
    arguments_contain?: string | null;
  };
  /** Entries that a `Filter` asks for. One counts only if its own filter holds, apart from its `entries`. */
  type NeededEntries = {
    /** Their point. */
    point: string;
    /** Their name; by default, any. */
    name?: string | null;
    /** How many there must be, if more than one. */
    at_least: number;
  };
}

/** `http.route`, `http.public`, `http.panel` and `http.slot`: what plugins add to the web app. */
export namespace http {
  /** A request that anybody who reaches the server may have sent. */
  type PublicRequest = http.Request;
  /** A request to a plugin's route. */
  type Request = {
    /** Such as `GET`. */
    method: string;
    /** What follows the route's name and a slash, decoded. */
    path: string;
    /** The query's fields, decoded. */
    query: { [key: string]: string };
    /** The headers, by their names in lower case. A repeated one's values are joined by commas. Cookies, and any header with dsh's token, are left out. */
    headers: { [key: string]: string };
    /** The body as it was sent, which must be UTF-8. */
    body: string;
  };
  /** A route's answer. To stream one, send several as items: the first gives the status and the headers, and each adds its body, as does the reply. The call is cancelled when the client leaves. */
  type Response = {
    /** The status; by default, 200. */
    status: number | null;
    /** The body's type; by default, `application/json`. */
    content_type: string | null;
    /** Further headers. Those of the server's own protection, of cookies and of framing cannot be set. */
    headers: { [key: string]: string };
    /** The body. */
    body: string;
  };
  /** What a panel says about itself. */
  type Panel = {
    /** What its link says. */
    title: string;
  };
  /** Asks for a panel's JavaScript module, which is served without a token and so holds no secret. It exports `mount(element, { request, signal })`, and runs with all the rights of the page. */
  type Script = {};
  /** What an entry of `Slots` says about itself. */
  type Slot = {
    /** Where it goes. */
    kind: http.SlotKind;
    /** What a pane's tab or a theme's menu item says. */
    title: string;
    /** The title in other languages, by their codes, such as `zh`. */
    titles: { [key: string]: string };
    /** The names of the tools whose calls a card shows. */
    tools: Array<string>;
  };
  /** A place in the page. */
  type SlotKind = "card" | "status" | "pane" | "button" | "theme" | "unknown";
  /** Asks for a slot's `SlotSource`. */
  type Source = {};
  /** A slot's code. It is served without a token, and so holds no secret. */
  type SlotSource = {
    /** A JavaScript module that exports `mount(element, context)`, and runs with all the rights of the page. A theme has none. */
    script: string;
    /** CSS, which applies to the whole page once the slot has been shown, and until its plugin unloads. */
    style: string;
    /** Further modules by their names, such as `tree.js`, which the script imports as `./tree.js`. */
    modules: { [key: string]: string };
  };
}

/** `images`: brings an image to a size that models take. `agents` and `tools` call it for each image of a message or a result, before that is logged. So a front end or a tool only needs `block`. */
export namespace images {
  /** Asks for a copy that models take. The reply is null if they take the image as it is. After a fault the image is left out, and the model is told the fault's message. */
  type Scale = {
    /** The type that the image's sender has stated. */
    media_type: string;
    /** The file, in Base64. */
    data: string;
  };
  /** What replaces an image. */
  type Scaled = {
    /** Such as `image/png`. */
    media_type: string;
    /** The file, in Base64. */
    data: string;
    /** For the model, words that follow "Image 1", such as "was scaled from 4000x3000 to 2000x1500 pixels". */
    note: string | null;
  };
}

/** `input.before`: hooks that rewrite, refuse or consume a message before it is logged. `agents` shows them each message that it is given to run, steer or inject. A front end asks for that beforehand with `Prepare`, which lets it say where the text came from. */
export namespace input {
  /** What a hook says about itself. */
  type InputHook = {
    /** Whether it also sees the messages of agents and plugins. */
    all_origins: boolean;
    /** Punctuation characters, such as `@`. With any, it is asked only about typed text in which a word begins with one, so that a dormant row sleeps on. The hook of a required row is always asked. */
    triggers?: string;
    /** Whether the trigger must begin the text instead. */
    at_start?: boolean;
  };
  /** Shows a hook a message. */
  type Input = {
    /** Where `text` came from. Act on syntax such as `@path` only if it was typed. */
    origin: input.Origin;
    /** The plugin that wrote the message, if one did. */
    source: string | null;
    /** How the message is to reach the model. */
    delivery: input.Delivery;
    /** The message's first text block. */
    text: string;
    /** Piped text that will follow `text`, as in `git diff | dsh run "review this"`. */
    piped: string;
    /** Its other blocks, such as images. */
    attached: Array<content.Block>;
  };
  /** Where a message's text came from. */
  type Origin = "typed" | "piped" | "command" | "agent" | "plugin" | "program";
  /** How a message reaches the model. */
  type Delivery = "steer" | "inject" | "run";
  /** A hook's answer. The default changes nothing. One with an unknown field or a wrong type refuses. */
  type Verdict = {
    /** Refuses the message, with a reason for the user, who keeps the text. No later hook is asked. */
    deny: string | null;
    /** Says that the hook has dealt with the message, with a text to show. Nothing is logged, and no later hook is asked. */
    consume: string | null;
    /** Replaces the text. */
    text: string | null;
    /** Replaces the piped text. */
    piped: string | null;
    /** Blocks to add at the message's end: text or images. */
    attach: Array<content.Block>;
  };
}

/** `job`: work that goes on in the background of a session, which `/jobs` lists and stops. */
export namespace jobs {
  /** Asks a job to end, for the user. The reply does not wait for that; the entry goes when the job has ended. */
  type Stop = {};
  /** Asks for the last lines that a job has written, for the user. They stay unread for the model, and no hook has seen them yet. */
  type LatestOutput = {};
  /** What a job says about itself. */
  type RunningJob = {
    /** Its command or its task, in one line. */
    description: string;
    /** When it began, in milliseconds since 1970. */
    started: number;
    /** The `seq` of the tool call that began it. */
    call?: number | null;
  };
}

/** `limits.meter`: how work that does not go through `llm`, such as a billed search, obeys a turn's limits. */
export namespace limits {
  /** Asks which limit has been reached, if any. */
  type CheckBudget = {
    /** For work whose price is unknown, and which a limit on cost must refuse: the setting that would give the price. */
    missing_price?: string | null;
  };
  /** Counts tokens and dollars against the limits. */
  type Charge = {
    /** The tokens. */
    usage: content.Usage;
    /** What they cost, in dollars, if that is known. */
    cost_usd?: number | null;
  };
  /** Waits until the time is up, and gives the limit in words. Without a limit on time it never replies. */
  type WhenOutOfTime = {};
  /** `side.usage`: tokens that were billed for the session outside `llm`. */
  type ExternalUsage = {
    /** The row that spent them. */
    source: string;
    /** The model, if it is known. */
    model?: string | null;
    /** The tokens. */
    usage: content.Usage;
    /** What they cost, in dollars, if that is known. */
    cost_usd?: number | null;
  };
}

/** `llm`: model requests, the adapters that speak to providers, and the hooks around them. */
export namespace llm {
  /** Has the model reply to the log of the call's session. Deltas go to the log's subscribers. */
  type Generate = {
    /** Changes for this request. */
    overrides: llm.Overrides;
    /** Makes it a side request: the `seq` of the event, such as a `View`, that says what the model sees. Hooks run as usual, but the reply streams to nobody and stays out of the conversation. */
    view: number | null;
  };
  /** A reply that is in the log. */
  type Generated = {
    /** The `seq` of its event. */
    seq: number;
    /** The reply. */
    reply: events.ModelReply;
  };
  /** Asks which route a request of the call's session, or of a new one, would take. Nobody is contacted, but for one `Probe` where that is the only way to tell. */
  type Resolve = {
    /** Changes to the session's or the profile's choice. */
    overrides: llm.Overrides;
  };
  /** Asks for all that can be chosen: the profile's routes, and then the adapters. Nobody is contacted. */
  type List = {};
  /** A route or an adapter that can be chosen. */
  type Offer = {
    /** The route, as far as it is known. */
    route: llm.Route;
    /** What it still needs, such as a key or a model. */
    lacks: string | null;
  };
  /** Asks which models a route or an adapter has. */
  type Models = {
    /** Its name. */
    route: string;
    /** Whether its server is asked. Otherwise nobody is contacted, and the list is what dsh knows. */
    ask: boolean;
  };
  /** A model, as far as it is known. */
  type ModelInfo = {
    /** What `--model` takes. */
    name: string;
    /** The most tokens that it takes. */
    context_window: number | null;
    /** The most tokens in one reply. */
    max_output: number | null;
    /** Whether it takes images. */
    images: boolean | null;
    /** The efforts that it takes, the lowest first. One that does not think has none. */
    efforts: Array<string> | null;
    /** What it costs. */
    price: price.Price | null;
  };
  /** Gives the call's session a route or a model, from its next request on. It fails as `UNCONFIGURED`, and changes nothing, if that cannot be used. */
  type Choose = {
    /** The choice. Without a route it is for the present one; an empty one goes back to the profile's. */
    overrides: llm.Overrides;
  };
  /** Asks for the body of an earlier request of the call's session, as its adapter writes it from the log. It is the body that was sent if it has that one's `Checksum`. */
  type Recall = {
    /** The `seq` of its `model.request` or `side.request`. */
    event: number;
  };
  /** Settings for one request, over those of the profile. */
  type Overrides = {
    /** The name of a route or an adapter. */
    route?: string | null;
    /** The model. */
    model?: string | null;
    /** The most tokens of output. */
    max_tokens?: number | null;
    /** How hard the model thinks, in its provider's words, or `off`. */
    effort?: string | null;
    /** How freely the model picks its tokens. */
    temperature?: number | null;
    /** The share of the likeliest tokens that it picks from. */
    top_p?: number | null;
    /** The seed of its sampling. */
    seed?: number | null;
    /** Fields that are merged into the request's body, over those that are there. */
    extra_body?: { [key: string]: any };
  };
  /** An endpoint. What it leaves open, its adapter's own config decides. */
  type Route = {
    /** Its name in the profile, or its adapter's. */
    name: string;
    /** The adapter. */
    adapter: string;
    /** The model. */
    model: string | null;
    /** The address. */
    base_url: string | null;
    /** The variable that holds the key. */
    key_variable: string | null;
    /** The most tokens of output. */
    max_tokens: number | null;
    /** How hard the model thinks. */
    effort: string | null;
    /** The efforts that the model takes, if they are known. */
    efforts?: Array<string> | null;
    /** How freely the model picks its tokens. */
    temperature?: number | null;
    /** The share of the likeliest tokens that it picks from. */
    top_p?: number | null;
    /** The seed of its sampling. */
    seed?: number | null;
    /** Fields that are merged into the request's body, over those that are there. */
    extra_body?: { [key: string]: any };
    /** The most tokens that the model takes, input and output together, if that is known. */
    context_window: number | null;
    /** Whether the model takes images, if that is known. One that does not gets a note for each. */
    images: boolean | null;
    /** What the model costs, if that is known. */
    price?: price.Price | null;
    /** Whether `llm` picked it because nobody chose one, which a front end should say. */
    automatic: boolean;
  };
  /** How a route's server is reached. It holds secrets, so only the adapter gets it. */
  type Access = {
    /** Headers for each request, over the adapter's own. */
    headers?: { [key: string]: string };
    /** A program and its arguments, which prints the key. */
    key_command?: Array<string>;
    /** A PEM file of authorities to trust, beside the system's. */
    ca_file?: string | null;
  };
  /** What an adapter says about itself. */
  type Adapter = {
    /** Whether the user has set it up. With no adapter chosen, the first such one is used. */
    configured: boolean;
    /** One line on how to set it up, for a user who has no model yet. */
    hint: string | null;
    /** Whether it has `Probe`. With no adapter chosen, it is probed if none before it is set up. */
    probes: boolean;
    /** The scheme, host and port that its key is for, so that no other plugin sends that key elsewhere. */
    origin: string | null;
    /** Whether it has `Probe` for when it is chosen without a model, though it is never probed unasked. */
    finds_model: boolean;
    /** The variable that its key is best put in. */
    key_variable: string | null;
    /** The variable for its address. */
    url_variable: string | null;
    /** Its address unless that is set. */
    default_url: string | null;
  };
  /** Has an adapter ask its server, briefly, for a model that it has: the route's, if that names one. It gives the route as `Check` does, or fails as `UNCONFIGURED`. */
  type Probe = {
    /** The route. */
    route: llm.Route;
    /** How its server is reached. */
    access: llm.Access;
  };
  /** Has an adapter fill in a route's model and limits, or fail as `UNCONFIGURED`. It contacts nobody. */
  type Check = {
    /** The route. */
    route: llm.Route;
    /** Whether its `Access` has a command or headers, so that it may need no other key. */
    has_credentials: boolean;
  };
  /** Asks an adapter for a route's models. It need not have this method. */
  type ListModels = {
    /** The route. */
    route: llm.Route;
    /** How its server is reached. */
    access: llm.Access;
    /** As in `Models`. */
    ask: boolean;
  };
  /** Has an adapter make one attempt. It gets the messages from `log::Messages`. */
  type Complete = {
    /** The route, as `Check` gave it. */
    route: llm.Route;
    /** The session. */
    session: string;
    /** The last event that the request is derived from. Pass it on, and the log gives the right messages for any kind of request. */
    last_event: number;
    /** Whether it is a side request. Only a cache need care: its messages are not worth keeping. */
    side: boolean;
    /** How the route's server is reached. */
    access: llm.Access;
  };
  /** Asks an adapter what it would send for an attempt. It contacts nobody, and need not have this method. */
  type Render = {
    /** The attempt. */
    attempt: llm.Complete;
  };
  /** A piece of a reply. Adapters send all that they have at hand as one item. */
  type Delta = {
    type: "text";
    /** The piece. */
    text: string;
  } | {
    type: "reasoning";
    /** The piece. */
    text: string;
  } | {
    type: "tool_call";
    /** The tool. */
    name: string;
  } | {
    type: "unknown";
  };
  /** The end of an attempt. */
  type Completion = {
    /** Why it failed. If this is set, only the usage, the cost and the checksum are read. */
    error: llm.ModelError | null;
    /** The whole reply. Call ids may be empty or repeated; `llm` mends them. */
    content: Array<content.Block>;
    /** Why the model stopped. */
    stop: llm.Stop;
    /** The tokens, if the provider told them. */
    usage: content.Usage | null;
    /** The dollars, if the provider told them. */
    cost_usd?: number | null;
    /** Of the body that was sent, or of the last one if there were several. It counts for a failure too. */
    sent?: llm.Checksum | null;
  };
  /** What tells whether a body that is written again is the one that was sent. It shows a change, and is no defence against forgery. */
  type Checksum = {
    /** The body's length. */
    bytes: number;
    /** Its CRC-32, as zlib computes it. */
    crc32: number;
  };
  /** Why a model stopped. It says nothing of tool calls: a loop goes on exactly when calls exist. */
  type Stop = "length" | "interrupted" | "end";
  /** Why an attempt failed. */
  type ModelError = {
    /** What can be done about it. */
    kind: llm.ErrorKind;
    /** The provider's words, where it gave any. */
    message: string;
    /** The HTTP status. */
    status?: number | null;
    /** How long the provider asked to be left alone. */
    retry_after_ms?: number | null;
    /** For a rate limit that names no wait: the period that it counts over, which the retries should outlast. */
    period_ms?: number | null;
  };
  /** The kinds of failure that call for different remedies. */
  type ErrorKind = "transient" | "overflow" | "spent" | "permanent";
  /** An attempt that is about to be made, in the call's session. */
  type Pending = {
    /** 1, and more for retries. It starts again on a fallback route. */
    attempt: number;
    /** The overrides so far. */
    overrides: llm.Overrides;
    /** The view of a side request. A hook that makes such requests is shown its own too. */
    view: number | null;
  };
  /** A hook's answer. The default changes nothing. */
  type Verdict = {
    /** Denies the request, with this reason. No later hook is asked. */
    deny: string | null;
    /** Replaces the overrides. */
    overrides: llm.Overrides | null;
  };
  /** An attempt that has ended, in the call's session. */
  type Attempt = {
    /** 1, and more for retries. */
    attempt: number;
    /** The `seq` of its `model.request` or `side.request`. */
    request: number;
    /** The view of a side request. */
    view: number | null;
    /** Why it failed, if it did. */
    error: llm.ModelError | null;
    /** The tokens, if the provider told them. */
    usage: content.Usage | null;
    /** What it cost, in dollars, if that is known. */
    cost_usd?: number | null;
    /** How long it took. */
    duration_ms: number;
  };
  /** A hook's answer. The default changes nothing. */
  type Advice = {
    /** After a failure: try again after this wait. The first hook to say so decides. */
    retry_in_ms: number | null;
  };
}

/** `log`: the open sessions' events, and the messages derived from them. `agents` provides it. A plugin that calls it declares `.uses::<Log>()`. That orders no start, so it suits also what `agents` itself needs: a loop, and all that a loop needs. Such plugins work only on behalf of an open session, and then `log` is there. `settings`, `lineage` and `live` are built on it. */
export namespace log {
  /** Appends an event. By the reply it is in the store, so it may be acted on. One that fails `Event::check` is refused as `Fault::INVALID`. */
  type Append = {
    /** The session's id. */
    session: string;
    /** The turn on whose behalf it is appended. */
    turn: number | null;
    /** The event that it is nested under. */
    parent: number | null;
    /** Its type. */
    type: string;
    /** Its data. */
    data: any;
    /** Appends nothing if the latest event of this type has the same data, and gives that one. */
    if_changed: boolean;
  };
  /** Where an event went. */
  type Appended = {
    /** Its place. */
    seq: number;
  };
  /** Asks for the last event of a type. The reply is cached until the next such event, or the session's close. */
  type Latest = {
    /** The session's id. */
    session: string;
    /** The type. */
    type: string;
  };
  /** Streams an open session's events so far, in batches. It is not for use at each step. */
  type Read = {
    /** The session's id. */
    session: string;
    /** The `seq` of the first event wanted. */
    from: number;
    /** The types wanted; all if this is empty. */
    types: Array<string>;
  };
  /** Asks what the model sees, as changes since an earlier answer, so that nobody reads a long history twice. The derivation lives behind this call, so old adapters follow new event types. */
  type Messages = {
    /** The session's id. */
    session: string;
    /** The last event to take into account; by default, the latest. If it is a `side.request`, the answer is that request's `View` instead of the conversation. */
    last_event: number | null;
    /** The cursor of the answer that the caller has applied, if any. */
    cursor: string | null;
    /** Whether the answer may stop early, and say that there is more. Without this, messages that do not fit in one frame cannot be had. `messages` sets it. */
    paged?: boolean;
  };
  /** How to bring a copy of a session's messages up to date. */
  type MessageChanges = {
    /** The system prompt and the tools, unless the caller has them already. */
    setup: events.Setup | null;
    /** How many of its messages the caller keeps. */
    keep: number;
    /** The messages that follow those. */
    messages: Array<content.Message>;
    /** What to pass next time. */
    cursor: string;
    /** Whether messages are still missing, so that the caller must ask again with this cursor. */
    more?: boolean;
  };
  /** Asks how large the next request would be. It reads no message, so it suits every step. */
  type Measure = {
    /** The session's id. */
    session: string;
  };
  /** Asks what a session has spent. It reads no event. */
  type Spent = {
    /** The session's id. */
    session: string;
  };
  /** The size of a request, in tokens. */
  type Size = {
    /** The best figure for all of it: the provider's last count, with an estimate of the change since. */
    tokens: number;
    /** Whether there is such a count. If not, `tokens` is the sum of the estimates. */
    counted: boolean;
    /** An estimate for the system prompt. */
    system: number;
    /** An estimate for the tools. */
    tools: number;
    /** An estimate for the messages. */
    messages: number;
  };
  /** Asks for the conversation's messages with their origins, but for results of a reply that lacks some. It is not for use at each step. */
  type Outline = {
    /** The session's id. */
    session: string;
  };
  /** Streams what an `Outline` gives, in batches and with the data of each image left empty, so that a conversation of any size fits. Call `outline`. */
  type Parts = {
    /** The session's id. */
    session: string;
  };
  /** A message of the conversation. */
  type Part = {
    /** The `seq` of its event. A result that was never recorded has that of its reply. */
    event: number;
    /** That event's turn. */
    turn: number | null;
    /** The plugin that wrote a user message, or `context.summary` for a summary. */
    source: string | null;
    /** An estimate of its tokens. */
    tokens: number;
    /** The message. */
    message: content.Message;
  };
  /** Shows subscribers a piece of the reply that is being streamed, or of a running call's output. It is not stored. */
  type Publish = {
    /** The session's id. */
    session: string;
    /** The pieces. */
    deltas: Array<llm.Delta>;
    /** What running calls have written. Secrets must be hidden in it already. */
    outputs?: Array<log.LiveOutput>;
  };
  /** More lines of a running call's output. The call's result replaces them all. */
  type LiveOutput = {
    /** The `seq` of its `tool.call`. */
    call: number;
    /** Whole lines, each with its line feed. If it begins with a carriage return, its first line replaces the last one before it, as in a progress bar. */
    text: string;
  };
  /** Streams a session's stored events, and then what happens, until the session is closed. A slow subscriber holds up nobody and misses no event. It may miss the last deltas of a reply, and any live output. */
  type Subscribe = {
    /** The session's id. */
    session: string;
    /** The `seq` of the first event wanted. */
    from: number;
  };
  /** What a subscriber gets: events, and then deltas that came after them. */
  type Update = {
    /** The next events. */
    events: Array<events.Event>;
    /** The next pieces of the reply to the latest `model.request`. */
    deltas: Array<llm.Delta>;
    /** The next output of calls that have begun and have no result yet. */
    outputs?: Array<log.LiveOutput>;
  };
}

/** `mcp`: the MCP servers, signing in to them, and servers for one session, such as those that an editor brings. */
export namespace mcp {
  /** Gives the call's session some servers, for as long as the call stays open. One item says that they have been taken on: the session's next turn then waits for them as for any other. Their programs run outside the sandbox, so call it only for servers that the user has chosen. */
  type Connect = {
    /** The servers. */
    servers: Array<mcp.Server>;
  };
  /** An MCP server, with either a `command` or a `url`. */
  type Server = {
    /** What its tools are named after. */
    name: string;
    /** A program that speaks MCP on stdio. It runs in the session's folder. */
    command: string | null;
    /** Its arguments. */
    args: Array<string>;
    /** Variables to set for it. */
    env: { [key: string]: string };
    /** A streamable HTTP endpoint. */
    url: string | null;
    /** Headers for each request to it. */
    headers: { [key: string]: string };
  };
  /** Asks for the servers of the config, of the trusted `.mcp.json` files and of the call's session. */
  type List = {
    /** Whether to start them, and to wait until each is ready or down. */
    check: boolean;
  };
  /** The servers, with their secrets masked. */
  type Listing = {
    /** By name. */
    servers: Array<mcp.ServerStatus>;
    /** Each file that is ignored, and why. */
    warnings: Array<string>;
  };
  /** One server, and how it fares. */
  type ServerStatus = {
    /** What its tools are named after. */
    name: string;
    /** The `.mcp.json` that it comes from, if any. */
    file: string | null;
    /** Its command line or its address. It is empty for one that is disabled or has faulty settings. */
    target: string;
    /** How it fares. */
    state: mcp.ServerState;
    /** Why it is down. */
    problem: string | null;
    /** Whether dsh keeps tokens for it. */
    signed_in: boolean;
    /** The names of its tools, once it has been ready. */
    tools: Array<string>;
  };
  /** How a server fares. */
  type ServerState = "disabled" | "starting" | "ready" | "needs_sign_in" | "down" | "not_started";
  /** Signs in to a server with OAuth. The one item is the address that the user must visit, in a browser on this machine. The call ends once the tokens are stored. Call it only when the user asks to sign in. */
  type Login = {
    /** The server. */
    name: string;
    /** Whether to open the address in the user's browser. */
    open_browser: boolean;
  };
  /** Deletes the tokens for a server. Gives whether there were any. */
  type Logout = {
    /** The server. */
    name: string;
  };
}

/** `modes`: named choices of tools and prompt sections, picked for each session. */
export namespace modes {
  /** Asks for the mode of the call's session. */
  type Current = {};
  /** Asks for all modes. */
  type List = {};
  /** Puts the call's session in a mode, from its next request on. */
  type Choose = {
    /** The mode's name. */
    name: string;
  };
  /** Replaces parts of the mode for the call's session alone, from its next request on. They hold after a resume, and whatever mode is chosen later. */
  type Adapt = {
    /** Replaces the mode's `tools`. */
    tools: Array<string> | null;
    /** Replaces its `program_tools`. */
    program_tools: Array<string> | null;
    /** Replaces its `persona`. */
    persona: string | null;
  };
  /** What a session is offered. A pattern is an entry's `NAME`, `ROW/NAME`, `ROW/*`, or `*` for all that are not opt-in. After a `!` it leaves entries out. The last pattern that fits an entry decides. */
  type Mode = {
    /** Its name. */
    name: string;
    /** What it is for. */
    description: string;
    /** Patterns for the tools. */
    tools: Array<string>;
    /** Patterns for the tools that a program can call; by default, the same. */
    program_tools: Array<string> | null;
    /** Patterns for the prompt's sections. */
    sections: Array<string>;
    /** Replaces the start of the system prompt. */
    persona: string | null;
  };
}

/** `plan`: plan mode, and the events by which front ends show a session's to-do list and goal. */
export namespace plan {
  /** Asks whether the session is in plan mode. */
  type Current = {};
  /** Enters or leaves plan mode. Leave it only when the user says so. */
  type Choose = {
    /** Whether to be in it. */
    on: boolean;
  };
  /** `plan.choice`: the session has entered or left plan mode. */
  type Planning = {
    /** Whether it is in plan mode. */
    on: boolean;
  };
  /** `todo.list`: the whole to-do list, until the next such event. */
  type Todos = {
    /** Its items, in order. */
    todos: Array<plan.Todo>;
  };
  /** One thing to do. */
  type Todo = {
    /** What it is. */
    content: string;
    /** How far it is. */
    status: plan.TodoStatus;
  };
  /** How far a `Todo` is. */
  type TodoStatus = "in_progress" | "completed" | "pending";
  /** `goal.choice`: the session's goal, until the next such event. */
  type Goal = {
    /** What is to be reached. */
    objective: string;
    /** Where it stands. */
    status: plan.GoalStatus;
    /** How many turns have gone to it. */
    rounds: number;
    /** How many may. */
    max_rounds: number;
    /** What to tell the user. */
    notice?: string | null;
  };
  /** Where a `Goal` stands. */
  type GoalStatus = "active" | "complete" | "blocked" | "out_of_rounds" | "dropped";
}

/** What a model's tokens cost. */
export namespace price {
  /** Dollars for a million tokens. */
  type Price = {
    /** Input that is neither read from the cache nor written to it. */
    input: number;
    /** Output, reasoning included. */
    output: number;
    /** Input that is read from the cache; by default, as `input`. */
    cache_read?: number | null;
    /** Input that is written to the cache; by default, as `input`. */
    cache_write?: number | null;
    /** Dearer rates for long requests, the lowest threshold first. */
    tiers?: Array<price.Tier>;
  };
  /** The rates for the whole of a request whose input passes a size. */
  type Tier = {
    /** The tokens of input past which these rates hold. */
    above: number;
    /** Input that is neither read from the cache nor written to it. */
    input: number;
    /** Output, reasoning included. */
    output: number;
    /** Input that is read from the cache; by default, as `input`. */
    cache_read?: number | null;
    /** Input that is written to the cache; by default, as `input`. */
    cache_write?: number | null;
  };
}

/** `processes`: how tools run programs, so that one plugin can enforce a policy on all of them. */
export namespace processes {
  /** Runs a program and streams what it writes to stdout and stderr, as text, in the order written. The first text is empty, and says that the program has been allowed and has started. It gets no stdin, no terminal and none of dsh's secrets. The call ends when the program does, and the children that it leaves are ended then, unless it has a lease. A time-out or a cancelled call always ends them all: first with TERM, then with KILL. */
  type Run = {
    /** The program, looked up on the PATH. On Windows, `bash` means Git Bash. */
    program: string;
    /** Its arguments. */
    args: Array<string>;
    /** Its folder, relative to the session's. */
    cwd: string | null;
    /** Variables to set for it. */
    variables: { [key: string]: string };
    /** How long it may run, whether or not the caller takes its output. */
    timeout_ms: number | null;
    /** The id of a `Lease`, for as long as which the program's children may outlive this call. */
    lease: string | null;
    /** Asks to go past the sandbox, for this reason. The user decides. */
    escalate: string | null;
    /** Asks for just this folder to be writable, or this Unix socket reachable, for the rest of the session. The user decides. The program stays confined, and `escalate` is only the reason. */
    grant: string | null;
    /** Hidden files that the program may read, such as its own login. Never take these from a model. */
    readable: Array<string>;
    /** Whether it keeps the network while the session is frozen. Never take this from a model. */
    needs_network: boolean;
    /** The shell command that the user is asked about, if `args` wrap it in a script of the caller's. It does not count for going past the sandbox. */
    shown: string | null;
    /** Whether a sandbox, where the session has one, lets it change only a temp folder of its own. */
    read_only: boolean;
    /** Whether it serves the caller, as a language server does. It is kept apart from the session's commands, and its input needs no approval. Never take this from a model, nor let one write that input. */
    helper: boolean;
  };
  /** Runs a program as `Run` does, but with input, a separate stderr or a terminal. */
  type Spawn = {
    /** The program and its limits. */
    run: processes.Run;
    /** Whether its stdin is a pipe, which `Write` fills. */
    stdin: boolean;
    /** Whether its stderr is streamed apart from its stdout. */
    separate_stderr: boolean;
    /** Gives it a new terminal of this size for all three streams, in the place of pipes. Not on Windows. */
    terminal: processes.TerminalSize | null;
  };
  /** A terminal's size, in characters. */
  type TerminalSize = {
    /** Its width; by default, 80. */
    columns: number;
    /** Its height; by default, 24. */
    rows: number;
  };
  /** What a `Spawn` streams. Bytes that are not UTF-8 become U+FFFD. */
  type Activity = {
    type: "started";
    /** Its id for `Write` and `Resize`, in the same session, until the call ends. */
    process: string;
  } | {
    type: "stdout";
    /** What it wrote. */
    text: string;
  } | {
    type: "stderr";
    /** What it wrote. */
    text: string;
  } | {
    type: "other";
  };
  /** Adds to a process's input, and does not wait for it to be read. Input can make a program do anything, so it is approved as a command is. For a process that can do more than the session now may, it counts as going past the sandbox. That is `DENIED` at once in a frozen session, and for a helper, which should then be started anew. */
  type Write = {
    /** The id from `Activity::Started`. */
    process: string;
    /** The text. In a terminal, control characters are keys: U+0003 is Ctrl+C. */
    text: string;
    /** Whether the input ends after it. A pipe is closed; a terminal gets Ctrl+D, and stays open. */
    close: boolean;
  };
  /** Changes the size of a process's terminal. */
  type Resize = {
    /** The id from `Activity::Started`. */
    process: string;
    /** The new size. */
    size: processes.TerminalSize;
  };
  /** Streams one id, and stays open. When the caller drops the call or stops, every process that was started with that id is ended. */
  type Lease = {};
  /** How a program ended. */
  type Exit = {
    /** Its exit code, unless a signal ended it. */
    code: number | null;
    /** The signal that ended it. */
    signal: number | null;
    /** Whether it ran out of time. */
    timed_out: boolean;
    /** For the model: what the sandbox has undone or seems to have refused it, and how to ask for that. */
    note: string | null;
  };
}

/** `prompt`: what the model is told before the messages. */
export namespace prompt {
  /** For loops, before each request: logs a `Setup` if it has changed. */
  type Prepare = {};
  /** One section. A change costs the provider's cache, so keep clocks and counters out of it. */
  type Section = {
    /** Its text. Without one, the entry is asked to `Render` before each request, unless its reply is cached or its filter rules it out. */
    text: string | null;
    /** Whether only a mode that names it has it. */
    opt_in: boolean;
  };
  /** Asks a section for its text in the call's session. An empty one is left out. */
  type Render = {};
}

/** `sandbox`: how far the provider of `files` and `processes` lets each session go without approval. */
export namespace sandbox {
  /** What may be changed. They are ordered by strictness, so the greater of two allows less. */
  type Level = "full-access" | "workspace-write" | "read-only";
  /** Asks for the session's limits. */
  type Current = {};
  /** A session's limits. */
  type Limits = {
    /** What it may change. */
    level: sandbox.Level;
    /** Whether using the network goes past the sandbox. */
    offline: boolean;
  };
  /** Changes the session's level for later calls. Call it only when the user has said so. */
  type Choose = {
    /** The new level. */
    level: sandbox.Level;
  };
  /** Asks for a few lines that tell the user what is enforced in the session, and how. */
  type Explain = {};
  /** Fails as denied if the file is hidden from the session's tools. It is for plugins that read a file themselves and show it to the model, where the agent could have made a link. */
  type CheckRead = {
    /** An absolute path. */
    path: string;
  };
  /** Fails as denied unless the session may change the path, after approval if that is needed. It is for plugins that change what `files` cannot: a link, a folder or a mode. */
  type CheckWrite = {
    /** An absolute path. If it is a link, the link itself is meant. */
    path: string;
  };
  /** A `CheckWrite` for each of many paths. The fault names the first that is denied. */
  type CheckWrites = {
    /** Absolute paths. */
    paths: Array<string>;
  };
  /** Asks what is hidden from the session's tools, for a plugin that reads too many files to check each. */
  type ListHidden = {};
  /** Real paths that exist. The nearest one above a path decides whether that is hidden. */
  type Hidden = {
    /** The hidden files and folders. */
    paths: Array<string>;
    /** Those within them that may be read. */
    exceptions: Array<string>;
  };
  /** Asks why the call's session may change nothing, in words for the model. A fault freezes it too. */
  type Frozen = {};
  /** Where an enclosed session works. Its level still says whether it may change anything, and with full access nothing holds it. */
  type Enclosure = {
    /** The only folder that it may change, but for `temp` and package caches. It has the session's folder in it. It may lie in one of dsh's own folders, the rest of which stays hidden. */
    folder: string;
    /** Its temp folder, in the place of the shared one. It may lie in one of dsh's own folders too. */
    temp: string;
    /** More files and folders that it cannot read. */
    hidden: Array<string>;
    /** Whether nothing goes past the sandbox, whoever would approve it. */
    sealed: boolean;
  };
}

/** `sessions`: where logs are stored. Only `agents` adds to a session that exists. A store keeps each event's JSON as it was given, so that it loses nothing that it does not know. It never reads or compares events: it counts them, gives back the last, and appends only at the end. From that, `agents` tells what a store lacks, and whether it has another history. `search` and `describe` are optional. Front ends go through `archive`, which also has the sessions of earlier stores, and builds forks, imports and a search on the other methods. */
export namespace sessions {
  /** An `Event` as JSON. */
  type RawEvent = any;
  /** Makes this process the session's one writer. Opening it again is harmless. */
  type Open = {
    /** The session's id. */
    session: string;
    /** Whether to create it, empty, if it does not exist. */
    create: boolean;
  };
  /** The state of an opened session. */
  type Opened = {
    /** How many events it has. */
    events: number;
    /** The last of them. */
    last: sessions.RawEvent | null;
    /** Their size, if the store knows it. */
    bytes: number | null;
  };
  /** Adds events, all or none. By the reply they survive the process, and within a second the machine. An overlap or a gap is a `CONFLICT`. A caller that is unsure of an earlier call opens again. A crash may keep only the first few events, but never of a session's first append. */
  type Append = {
    /** The session's id. */
    session: string;
    /** The `seq` of the first event. */
    from: number;
    /** The events. */
    events: Array<sessions.RawEvent>;
    /** Whether they must survive the machine by the reply. */
    sync: boolean;
    /** The time to list as the session's last write, instead of the present. It is set when a session is moved. */
    updated?: number | null;
  };
  /** Syncs a session and gives up writing it. */
  type Close = {
    /** The session's id. */
    session: string;
  };
  /** Streams a session's events in batches. It need not be open, and is not changed. At damage, it streams all that comes before, and then fails as `DAMAGED`. */
  type Read = {
    /** The session's id. */
    session: string;
  };
  /** Lists the sessions that have events, the one most recently written first. One that cannot be read is listed as such. If the fault is not that session's, as when descriptors have run out, the call fails. */
  type List = {};
  /** Removes a session, even a damaged one. It fails as `LOCKED` while that is open, here or elsewhere. */
  type Delete = {
    /** The session's id. */
    session: string;
  };
  /** Finds the events in which users, models or tools said every word of a text, in any case, and as any part of a longer word. Hits are in the order of a `List`, and then of the events. A store need not have this method, so call `archive::search`. */
  type Search = {
    /** The words, with white space between them. Without any, nothing is found. */
    text: string;
    /** The folder whose sessions to search; by default, all. */
    cwd: string | null;
    /** The most hits; by default, any number. */
    limit: number | null;
    /** The most hits of one session, likewise. */
    per_session: number | null;
  };
  /** Asks a store where it keeps its sessions. It answers from its config, and opens nothing. */
  type Describe = {};
  /** What dsh notes of a store, in order to find its sessions after a swap. It has no secret. */
  type Description = {
    /** Tells this storage from others of the same plugin, and is shown to users: a path, say. */
    location: string;
    /** Whether other people may read it. */
    shared: boolean;
    /** Whether its sessions end with the plugin. */
    volatile: boolean;
    /** Rows that may open it again, each with `use` and `config`, to be tried in order. Without any, dsh notes the store's own row. A store that gives some has one writer among processes, and heeds `Append::updated`. */
    rows: Array<{ [key: string]: any }>;
  };
  /** One event that a `Search` found. */
  type Hit = {
    /** Its session. */
    session: string;
    /** Its `seq`. */
    event: number;
    /** Its turn. */
    turn: number | null;
    /** Its type. */
    type: string;
    /** Its time. */
    time: number;
    /** The text around the first word, on one line. */
    snippet: string;
  };
  /** One stored session. */
  type Summary = {
    /** Its id. */
    id: string;
    /** Its folder. */
    cwd: string;
    /** The session that opened it. */
    parent: string | null;
    /** Whether it is a branch of that session. */
    branch?: boolean;
    /** The session that it is a copy of. */
    forked_from?: string | null;
    /** When it began, in milliseconds since 1970. */
    created: number;
    /** When it was last written, likewise. */
    updated: number;
    /** The name that the user gave it, or else the start of their first message. A store may leave this out. */
    title: string | null;
    /** Why its start cannot be read. Its folder and its parent are then unknown. */
    problem?: string | null;
    /** The name of the earlier store that it is in. Only the `archive` sets this. */
    store?: string | null;
  };
}

/** `slash`: the commands that a user types in a conversation, such as `/model`. Any front end offers all of them. */
export namespace slash {
  /** What a command says about itself. */
  type SlashMeta = {
    /** What it does, in one line. */
    description: string;
    /** Its arguments as help shows them, such as `[NAME]`. */
    usage: string;
    /** Whether it changes neither the session nor any file, and so may run during a turn. */
    looks_only?: boolean;
    /** Whether that holds when it has no arguments, as for a command that then only lists. */
    looks_without_args?: boolean;
  };
  /** Runs a command that the user has typed. No turn of the session is running, unless the command only looks. */
  type Run = {
    /** All that follows the name, trimmed. */
    args: string;
  };
  /** Asks what the argument that is being typed may be. A command need not have this method, and the context may have no session yet. */
  type Complete = {
    /** What has been typed after the name. */
    args: string;
  };
  /** What a front end does after a command, in the order of these fields. */
  type Effect = {
    /** Plain text to show. */
    text: string;
    /** What to show in the place of `text`, where that can be done. The terminal pages a long one. */
    view?: view.ToolView | null;
    /** The session to go on with. */
    session: string | null;
    /** A message to run as a turn. */
    prompt: string | null;
    /** Text to leave in the input, for the user to edit. */
    draft: string | null;
  };
}

/** `status`: a few words that every front end keeps in sight. */
export namespace status {
  /** What an item says. */
  type Status = {
    /** A few words, as plain text. Front ends show the first 80 characters, on one line. */
    text: string;
    /** How much it should stand out. */
    level: status.Level;
  };
  /** How much a status item should stand out. */
  type Level = "warning" | "info";
}

/** `storage`: a few keys and JSON values that a plugin keeps between runs. */
export namespace storage {
  /** Which of a row's keys a call is about. */
  type Scope = "global" | "workspace";
  /** Asks for a key's value. */
  type Get = {
    /** The key's scope. */
    scope: storage.Scope;
    /** The key. */
    key: string;
  };
  /** Sets a key's value. Past a limit it fails as `too_large`, and changes nothing. */
  type Set = {
    /** The key's scope. */
    scope: storage.Scope;
    /** The key. */
    key: string;
    /** Its value. */
    value: any;
  };
  /** Sets a key's value only if it is still the expected one, and gives whether it was. With this, two processes can change one value and lose no update. */
  type Swap = {
    /** The key's scope. */
    scope: storage.Scope;
    /** The key. */
    key: string;
    /** The value that it must have. */
    expected: any;
    /** Its new value. */
    value: any;
  };
  /** Removes a key, and gives whether it had a value. */
  type Delete = {
    /** The key's scope. */
    scope: storage.Scope;
    /** The key. */
    key: string;
  };
  /** Asks for keys and their values, in the keys' order. */
  type List = {
    /** The keys' scope. */
    scope: storage.Scope;
    /** What they begin with. */
    prefix: string;
  };
  /** A key and its value. */
  type Stored = {
    /** The key. */
    key: string;
    /** Its value. */
    value: any;
  };
}

/** `subagents`: handing a task to another agent, and the providers that are such agents. */
export namespace subagents {
  /** Asks whether the call's session may have subagents, or is nested too deep. */
  type Available = {};
  /** Runs a subagent to its end, as soon as there is room for one. Cancelling the call cancels it. */
  type Delegate = {
    /** The provider's name; by default, the first. */
    provider: string | null;
    /** What it is to do. */
    task: subagents.Task;
    /** Whether it gets a git worktree of its own. Its answer then says where the work is. */
    worktree?: boolean;
  };
  /** What a provider says about itself. */
  type Provider = {
    /** What it is, in a few words for the model. */
    description: string;
  };
  /** The prompt, tools and model of a kind of subagent. It can only narrow what the parent has. A tool is named as dsh or Claude Code names it, in any case. A name may end in `*`, and `mcp__SERVER` stands for all of that server's tools. */
  type Role = {
    /** Replaces the start of the system prompt, unless it is empty. */
    prompt: string;
    /** The only tools that it may have; by default, those of any subagent. */
    tools: Array<string> | null;
    /** The tools that it may not have. */
    denied_tools: Array<string>;
    /** A model, or an alias such as `sonnet`. It counts only if the subagent's route has it. */
    model: string | null;
  };
  /** A subagent's task. It is nested under the `parent` of the call's context. */
  type Task = {
    /** A few words for the user. */
    description: string;
    /** What kind of agent it is to be. Only the provider `dsh` takes one. */
    role?: subagents.Role | null;
    /** What the subagent is told. */
    prompt: string;
    /** Whether it begins with the conversation of the call's session. Only the provider `dsh` can do that. */
    history?: boolean;
    /** Its route or model, where the provider lets one be chosen. */
    overrides: llm.Overrides;
  };
  /** How a subagent's work ended. */
  type Report = {
    /** Its outcome and its answer. */
    result: turn.TurnResult;
    /** Its session, if it had one in dsh. */
    session: string | null;
  };
  /** `subagent.start`, in the parent's log: a nested session has been opened for the event that this is under. */
  type SubagentStart = {
    /** The nested session. */
    session: string;
    /** A few words on its task, or its name. */
    description: string;
    /** Whether it is a branch, which changes none of this session's files unless it is adopted. */
    branch?: boolean;
  };
}

/** `tools`: what the model can call, and the checks and hooks around each call. A call's arguments are checked against the tool's schema; then come the `BeforeTool` hooks, the check again, the `Guards`, the tool, the cap on its output, and the `AfterTool` hooks. */
export namespace tools {
  /** Asks for the tools of the session's mode. Of two with one name, a scoped one wins, then an opt-in one, and then the earlier. */
  type List = {};
  /** The same as `List`, with a reply that is cached. Call `list`. */
  type ListFor = {
    /** The whole context to list them in. It is here because a tool's condition may read any key of it. */
    context: any;
  };
  /** Runs calls and logs one result for each, in their order. A failed call is a result, not a fault. */
  type Run = {
    /** The `seq` of the reply that made the calls. A tool that calls tools leaves this out. */
    reply: number | null;
    /** The calls. */
    calls: Array<content.ToolCall>;
    /** How many neighbouring calls may run at once: read-only ones, or those of one concurrent tool. Others always run alone. */
    max_parallel: number;
  };
  /** For `agents`, as it ends the call's turn: asks what the calls that were cut short had streamed, and when they had waited. */
  type Salvage = {};
  /** Says that the caller waits for the user, until it cancels this call. That time is not counted as the work of the tool calls on whose behalf it asks. `user::ask` does this. */
  type Waiting = {};
  /** Checks a value as a call's arguments are checked, and gives it with the conversions that lose nothing. The fault names the field. */
  type Fit = {
    /** A JSON Schema. Types, fields, choices, ranges, lengths and local references count; `pattern` and `format` do not. */
    schema: any;
    /** The value. */
    value: any;
  };
  /** Asks for a value's first flaw, in words for a model. Unlike `Fit` it converts nothing, and fails if any part of the schema cannot be applied. */
  type Validate = {
    /** A JSON Schema that refers to no other document. It is read as draft 2020-12. */
    schema: any;
    /** The value. */
    value: any;
  };
  /** The output of a call that has no result, after the cap and the `AfterTool` hooks. */
  type Partial = {
    /** The `seq` of its `tool.call`; 0 if it had not begun. */
    call: number;
    /** The event that the call is nested under. */
    parent: number | null;
    /** The call's id. */
    id: string;
    /** What the model may read. */
    content: Array<content.Block>;
    /** When it waited for the user. */
    waits: Array<events.Wait>;
  };
  /** What a tool says about itself. Its entry's name has 1 to 64 ASCII letters, digits, `_` or `-`. */
  type ToolMeta = {
    /** What it does, for the model. */
    description: string;
    /** What it does for a program, if that differs. */
    program_description?: string | null;
    /** A JSON Schema of its arguments. */
    parameters: any;
    /** A JSON Schema of the `data` that a program gets. */
    returns?: any | null;
    /** Whether it changes nothing. */
    read_only: boolean;
    /** Whether only a mode that names it offers it. */
    opt_in: boolean;
    /** Whether all its changes go through `files` and `processes`, whose provider asks about them. */
    confined: boolean;
    /** Whether neighbouring calls of it may run at once, although it is not read-only. */
    concurrent: boolean;
    /** Whether it is asked, before each request and call, if it is `Offered`. */
    conditional: boolean;
    /** Whether its filter is its only condition, so that a caller who checks that need not ask. */
    filter_decides: boolean;
    /** Whether it may be left for the model to find by search, when there are many such tools. */
    searchable: boolean;
    /** What sort of thing it does. */
    kind: tools.ToolKind;
    /** How to show a call. In each text, `{NAME}` stands for the argument of that name. */
    view?: view.ToolView | null;
  };
  /** What sort of thing a tool does. Front ends choose by this how to show a call, and never by its name. */
  type ToolKind = "read" | "search" | "edit" | "command" | "program" | "fetch" | "question" | "plan" | "progress" | "delegate" | "other";
  /** Asks a conditional tool whether the call's session has it. A fault is a no. A change of the answer costs the provider's cache. */
  type Offered = {};
  /** Runs a tool. The text that it streams becomes the start of its result, and is capped as it comes. A tool that shortens a line marks the cut with `…`, by which hooks know a secret that was split. */
  type Invoke = {
    /** The checked arguments. */
    arguments: any;
  };
  /** What a tool gives back. */
  type Output = {
    /** What the model reads. */
    content: Array<content.Block>;
    /** Whether the call failed. */
    is_error: boolean;
    /** A few facts for programs and front ends. They are logged, and the model does not read them. */
    data: any | null;
    /** What front ends show in the place of the text. */
    view?: view.ToolView | null;
  };
  /** A call that has not run yet. */
  type Call = {
    /** Its id. */
    id: string;
    /** The tool. */
    name: string;
    /** The arguments as they stand. */
    arguments: any;
    /** Whether the tool says that it changes nothing. */
    read_only: boolean;
    /** Whether it says that it is confined. */
    confined: boolean;
  };
  /** Shows a hook a call. */
  type Before = {
    /** The call. */
    call: tools.Call;
  };
  /** A hook's answer. The default changes nothing. */
  type Verdict = {
    /** Denies the call, with a reason for the model. No later hook is asked. */
    deny: string | null;
    /** Replaces the arguments. */
    arguments: any | null;
  };
  /** Asks a required row's guard for its filter, so that none is skipped while its row is down or on its way back with another policy. Without this method, it is shown every call. */
  type ConfirmFilter = {};
  /** Shows a guard a call. */
  type Guard = {
    /** The call. */
    call: tools.Call;
  };
  /** A guard's answer. The default lets the call pass. */
  type Ruling = {
    /** Denies the call, with a reason for the model. */
    deny: string | null;
  };
  /** Shows a hook more of a running call's output. */
  type Preview = {
    /** The call. */
    call: tools.Call;
    /** Whole lines, as the earlier hooks left them. */
    text: string;
  };
  /** Shows a hook what a tool gave. */
  type After = {
    /** The call. */
    call: tools.Call;
    /** The output as it stands. */
    output: tools.Output;
    /** How long the tool ran, without the waits for the user. */
    duration_ms: number;
  };
}

/** `loop`: drives one turn. `agents` logs the turn's start, its first message and its end, and gives a result to every call that is left without one. `prompt`, `llm` and `tools` log their own work and run their hooks. So a loop only decides what happens next. */
export namespace turn {
  /** Runs the turn of the call's context. A fault fails the turn. */
  type Turn = {};
  /** `loop.choice`: the loop of a session, and of the sessions that are nested in it and choose none. */
  type LoopChoice = {
    /** The name of a loop's plugin, such as `loop-reflect`, or the id of a row that has one. */
    name: string;
    /** Whether it only records the choice of a session around this one. It counts while that one is not open. */
    inherited?: boolean;
  };
  /** Drives the turn of the call's context. A fault fails the turn. */
  type Perform = {};
  /** How a turn ended. */
  type TurnResult = {
    /** The outcome. */
    outcome: events.Outcome;
    /** The model's answer, or as much of it as there is. */
    answer: string;
    /** Why it ended, unless it is done. */
    reason: string | null;
  };
  /** Shows a hook the turn of the call's context, before the loop has it. */
  type Begin = {};
  /** Shows a hook how the turn of the call's context is about to end. */
  type Ending = {
    /** What the loop gave. */
    result: turn.TurnResult;
    /** 0 for a turn that somebody started, 1 for its sequel, and so on. */
    round: number;
    /** Whether an earlier hook has asked for a sequel. */
    continues: boolean;
  };
  /** A hook's answer. The default lets the work end. Nothing else bounds sequels, so each hook must. */
  type Sequel = {
    /** Starts another turn at once, ahead of the queued ones, with the messages of all hooks. */
    message: events.UserMessage | null;
  };
}

/** `user`: asking the person at a front end, for an approval or an answer. */
export namespace user {
  /** A question. Its texts may come from a model, so a front end shows them as text and leaves none out. */
  type Ask = {
    /** The question itself. */
    title: string;
    /** What it is about. */
    details: Array<user.Detail>;
    /** The answers on offer. */
    choices: Array<user.Choice>;
    /** Whether several may be chosen. */
    multiple: boolean;
    /** Whether the user may answer in their own words. To an approval, those are a no with a note. */
    free_text: boolean;
    /** Whether it is an approval. Its choices are then among `ONCE`, `ALWAYS` and `NO`, and nothing that was typed before it was shown may answer it. */
    approval: boolean;
  };
  /** Something to show with a question. */
  type Detail = {
    /** How to show it. */
    kind: user.DetailKind;
    /** The text. */
    text: string;
  };
  /** How a `Detail` is shown. */
  type DetailKind = "command" | "diff" | "markdown" | "text";
  /** One thing that a user can pick. */
  type Choice = {
    /** What an answer or a completion gives. */
    value: string;
    /** What it means. */
    description: string;
  };
  /** What the user said. The default is that they dismissed the question. */
  type Answer = {
    /** The values of their choices. */
    chosen: Array<string>;
    /** Their own words. */
    text: string | null;
  };
}

/** How a tool wants its call or its result to be shown. The model never reads this. */
export namespace view {
  /** What front ends show in the place of a call's arguments, or of a result's text. All of it is plain text, except in a Markdown part. */
  type ToolView = {
    /** One line. A call's follows the tool's name, and a result's heads its parts. */
    title: string;
    /** What is below that. */
    parts: Array<view.ViewPart>;
  };
  /** One part of a view. */
  type ViewPart = {
    type: "text";
    /** The text. */
    text: string;
  } | {
    type: "markdown";
    /** Its source. */
    text: string;
  } | {
    type: "code";
    /** The code. */
    text: string;
    /** Such as `rust`. */
    language: string;
  } | {
    type: "diff";
    /** A unified diff. */
    text: string;
    /** The file, absolute or from the session's folder. */
    path: string;
  } | {
    type: "fields";
    /** The fields, in order. */
    fields: Array<view.Field>;
  } | {
    type: "table";
    /** The headings. */
    columns: Array<string>;
    /** The cells of each row. */
    rows: Array<Array<string>>;
  } | {
    type: "unknown";
  };
  /** A name and its value. */
  type Field = {
    /** The name. */
    name: string;
    /** The value. */
    value: string;
  };
}

/** `web.search`: the back ends of the `web_search` tool. */
export namespace web {
  /** Searches the web once. */
  type Search = {
    /** What to look for. */
    query: string;
    /** The most pages wanted; by default, 10. */
    limit: number;
  };
  /** One page. The best comes first. */
  type Found = {
    /** Its address. */
    url: string;
    /** Its title. */
    title: string;
    /** Some of its text. */
    snippet: string;
    /** Its date or age, in the engine's words. */
    published: string | null;
  };
}

/** `worktrees`: a git worktree of its own for a session or a subagent. */
export namespace worktrees {
  /** Makes a worktree on a new branch, from the commit that is checked out. */
  type Create = {};
  /** A worktree that `Create` made. */
  type Worktree = {
    /** Its top folder. */
    top: string;
    /** Where to work in it: the counterpart of the call's folder. */
    cwd: string;
    /** Its branch. */
    branch: string;
  };
  /** Removes a worktree and its branch, unless anything would be lost. */
  type Release = {
    /** The worktree. */
    worktree: worktrees.Worktree;
  };
  /** What has become of a worktree. */
  type Released = {
    /** If it stays, a sentence that says why, and where the work is. */
    kept: string | null;
  };
}

export interface Services {
  /** The host: its registry and its lifecycle. */
  "host": {
    list: { request: control.List; reply: Array<control.Listed>; item: never };
    watch: { request: control.Watch; reply: null; item: never };
    caller: { request: control.Caller; reply: control.Identity; item: never };
    secrets: { request: control.Secrets; reply: control.SecretList; item: never };
    missing: { request: control.Missing; reply: Array<string>; item: never };
    trusted: { request: control.Trusted; reply: string | null; item: never };
    compare: { request: control.Compare; reply: control.Difference; item: never };
    untrusted: { request: control.Untrusted; reply: Array<control.UntrustedFolder>; item: never };
    review: { request: control.Review; reply: control.TrustOffer; item: never };
    trust: { request: control.Trust; reply: null; item: never };
    invoked: { request: control.Invoked; reply: control.Invocation; item: never };
    composed: { request: control.Composed; reply: control.Composition; item: never };
    providers: { request: control.Providers; reply: Array<control.Provider>; item: never };
    confinement: { request: control.Confinement; reply: string; item: never };
    inspect: { request: control.Inspect; reply: control.Inspection; item: never };
    dump: { request: control.Dump; reply: any; item: never };
    schema: { request: control.Schema; reply: any; item: never };
    propose: { request: control.Propose; reply: control.Proposal; item: never };
    preview: { request: control.Preview; reply: control.Effect; item: never };
    written: { request: control.Written; reply: any; item: never };
    mount: { request: control.Mount; reply: control.Ticket; item: never };
    unmount: { request: control.Unmount; reply: control.Ticket; item: never };
    restart: { request: control.Restart; reply: control.Ticket; item: never };
    revert: { request: control.Revert; reply: control.Ticket; item: never };
    reload: { request: control.Reload; reply: control.Ticket; item: never };
    survey: { request: control.Survey; reply: control.Ticket; item: never };
    describe: { request: control.Describe; reply: Array<manifest.Manifest>; item: never };
    check: { request: control.Check; reply: control.CheckReport; item: never };
    wait: { request: control.Wait; reply: null; item: never };
  };
  /** The open sessions and their turns. A session runs one turn at a time. */
  "agents": {
    create: { request: agents.Create; reply: agents.Opened; item: never };
    resume: { request: agents.Resume; reply: agents.Opened; item: never };
    prepare: { request: agents.Prepare; reply: agents.Prepared; item: never };
    run: { request: agents.Run; reply: turn.TurnResult; item: never };
    steer: { request: agents.Steer; reply: null; item: never };
    inject: { request: agents.Inject; reply: null; item: never };
    withdraw: { request: agents.Withdraw; reply: boolean; item: never };
    cancel: { request: agents.Cancel; reply: null; item: never };
    halt: { request: agents.Halt; reply: null; item: never };
    when_idle: { request: agents.WhenIdle; reply: null; item: never };
    when_cancelled: { request: agents.WhenCancelled; reply: null; item: never };
    clear: { request: agents.Clear; reply: null; item: never };
    close: { request: agents.Close; reply: null; item: never };
    admit: { request: agents.Admit; reply: agents.Admitted; item: never };
    act: { request: agents.Act; reply: turn.TurnResult; item: never };
    merge: { request: agents.Merge; reply: null; item: never };
    loops: { request: agents.ListLoops; reply: agents.Loops; item: never };
    choose_loop: { request: agents.ChooseLoop; reply: null; item: never };
  };
  /** Decides for the call's session. */
  "approval": {
    oversees: { request: approval.Oversees; reply: boolean; item: never };
    attended: { request: approval.Attended; reply: boolean; item: never };
    decide: { request: approval.Decide; reply: approval.Decision; item: never };
    presets: { request: approval.Presets; reply: Array<approval.Preset>; item: never };
    choose: { request: approval.Choose; reply: null; item: never };
  };
  /** The sessions of every store that this user has had. */
  "archive": {
    list: { request: archive.ListAll; reply: Array<sessions.Summary>; item: never };
    stores: { request: archive.Stores; reply: Array<archive.Store>; item: never };
    locate: { request: archive.Locate; reply: archive.Store; item: never };
    discard: { request: archive.Discard; reply: Array<string>; item: never };
    migrate: { request: archive.Migrate; reply: null; item: archive.Migrated };
    remember: { request: archive.Remember; reply: null; item: never };
    forget: { request: archive.Forget; reply: null; item: never };
    stage: { request: archive.Stage; reply: null; item: never };
    search: { request: archive.SearchAll; reply: Array<sessions.Hit>; item: never };
    fork: { request: archive.ForkSession; reply: archive.Fork; item: never };
    import: { request: archive.Import; reply: string; item: never };
  };
  /** The branches of the call's session. They run side by side. */
  "branches": {
    open: { request: branches.Open; reply: branches.Branch; item: never };
    run: { request: branches.Run; reply: turn.TurnResult; item: never };
    exec: { request: branches.Exec; reply: branches.Executed; item: never };
    diff: { request: branches.Diff; reply: branches.Difference; item: never };
    adopt: { request: branches.Adopt; reply: branches.Adopted; item: never };
    discard: { request: branches.Discard; reply: null; item: never };
  };
  /** The changes of the call's session. Files that the sandbox hides are left out. */
  "changes": {
    list: { request: changes.List; reply: changes.Listing; item: never };
    diff: { request: changes.Diff; reply: changes.FileDiff; item: never };
    revert: { request: changes.Revert; reply: null; item: never };
  };
  /** Runs programs, each in a world of its own with the language, `console` and timers. */
  "engine": {
    run: { request: engine.Run; reply: any; item: engine.Step };
    answer: { request: engine.Answer; reply: null; item: never };
    check: { request: engine.Check; reply: null; item: never };
  };
  /** Reads, writes and searches files. */
  "files": {
    read: { request: files.Read; reply: files.Version; item: files.Data };
    stat: { request: files.Stat; reply: files.Status; item: never };
    write: { request: files.Write; reply: files.Written; item: never };
    remove: { request: files.Remove; reply: null; item: never };
    glob: { request: files.Glob; reply: files.Found; item: never };
    grep: { request: files.Grep; reply: files.Matches; item: never };
    list: { request: files.ListFolder; reply: files.Folder; item: never };
  };
  /** Scales images. Without it, one past 3,750,000 bytes is left out, and the others stay as they are. */
  "images": {
    scale: { request: images.Scale; reply: images.Scaled | null; item: never };
  };
  /** Chooses a route, runs the hooks, calls the adapter, and logs each attempt. */
  "llm": {
    generate: { request: llm.Generate; reply: llm.Generated; item: never };
    resolve: { request: llm.Resolve; reply: llm.Route; item: never };
    list: { request: llm.List; reply: Array<llm.Offer>; item: never };
    choose: { request: llm.Choose; reply: llm.Route; item: never };
    recall: { request: llm.Recall; reply: string; item: never };
    models: { request: llm.Models; reply: Array<llm.ModelInfo>; item: never };
  };
  /** The logs of the open sessions. */
  "log": {
    append: { request: log.Append; reply: log.Appended; item: never };
    messages: { request: log.Messages; reply: log.MessageChanges; item: never };
    measure: { request: log.Measure; reply: log.Size; item: never };
    spent: { request: log.Spent; reply: cost.Costs; item: never };
    outline: { request: log.Outline; reply: Array<log.Part>; item: never };
    parts: { request: log.Parts; reply: null; item: Array<log.Part> };
    latest: { request: log.Latest; reply: events.Event | null; item: never };
    read: { request: log.Read; reply: null; item: Array<events.Event> };
    publish: { request: log.Publish; reply: null; item: never };
    subscribe: { request: log.Subscribe; reply: null; item: log.Update };
  };
  /** The MCP client. */
  "mcp": {
    connect: { request: mcp.Connect; reply: null; item: null };
    list: { request: mcp.List; reply: mcp.Listing; item: never };
    login: { request: mcp.Login; reply: null; item: string };
    logout: { request: mcp.Logout; reply: boolean; item: never };
  };
  /** The modes of the profile. Without this service, every session has the default `Mode`. */
  "modes": {
    current: { request: modes.Current; reply: modes.Mode; item: never };
    list: { request: modes.List; reply: Array<modes.Mode>; item: never };
    choose: { request: modes.Choose; reply: null; item: never };
    adapt: { request: modes.Adapt; reply: null; item: never };
  };
  /** Plan mode, in which the call's session may change nothing until the user accepts a plan. */
  "plan": {
    current: { request: plan.Current; reply: plan.Planning; item: never };
    choose: { request: plan.Choose; reply: null; item: never };
  };
  /** Runs programs. */
  "processes": {
    run: { request: processes.Run; reply: processes.Exit; item: string };
    lease: { request: processes.Lease; reply: null; item: string };
    spawn: { request: processes.Spawn; reply: processes.Exit; item: processes.Activity };
    write: { request: processes.Write; reply: null; item: never };
    resize: { request: processes.Resize; reply: null; item: never };
  };
  /** Assembles the system prompt and the tool list. */
  "prompt": {
    prepare: { request: prompt.Prepare; reply: null; item: never };
  };
  /** The limits of the call's session. A nested session's are never wider than its parent's. */
  "sandbox": {
    current: { request: sandbox.Current; reply: sandbox.Limits; item: never };
    choose: { request: sandbox.Choose; reply: null; item: never };
    explain: { request: sandbox.Explain; reply: string; item: never };
    check_read: { request: sandbox.CheckRead; reply: null; item: never };
    check_write: { request: sandbox.CheckWrite; reply: null; item: never };
    check_writes: { request: sandbox.CheckWrites; reply: null; item: never };
    hidden: { request: sandbox.ListHidden; reply: sandbox.Hidden; item: never };
  };
  /** A session store. */
  "sessions": {
    open: { request: sessions.Open; reply: sessions.Opened; item: never };
    append: { request: sessions.Append; reply: null; item: never };
    close: { request: sessions.Close; reply: null; item: never };
    read: { request: sessions.Read; reply: null; item: Array<sessions.RawEvent> };
    list: { request: sessions.List; reply: Array<sessions.Summary>; item: never };
    delete: { request: sessions.Delete; reply: null; item: never };
    search: { request: sessions.Search; reply: Array<sessions.Hit>; item: never };
    describe: { request: sessions.Describe; reply: sessions.Description; item: never };
  };
  /** Each row has keys of its own, which no other row can reach. A change is on the disk when its call ends, and other dsh processes see it at once. Null stands for no value. */
  "storage": {
    get: { request: storage.Get; reply: any; item: never };
    set: { request: storage.Set; reply: null; item: never };
    swap: { request: storage.Swap; reply: boolean; item: never };
    delete: { request: storage.Delete; reply: boolean; item: never };
    list: { request: storage.List; reply: Array<storage.Stored>; item: never };
  };
  /** Runs subagents for the call's session, within its limits on their number and depth. */
  "subagents": {
    delegate: { request: subagents.Delegate; reply: subagents.Report; item: never };
    available: { request: subagents.Available; reply: boolean; item: never };
  };
  /** Lists and runs the tools of the call's session. */
  "tools": {
    list: { request: tools.List; reply: Array<content.ToolSpec>; item: never };
    list_for: { request: tools.ListFor; reply: Array<content.ToolSpec>; item: never };
    run: { request: tools.Run; reply: Array<tools.Output>; item: never };
    salvage: { request: tools.Salvage; reply: Array<tools.Partial>; item: never };
    waiting: { request: tools.Waiting; reply: null; item: never };
    fit: { request: tools.Fit; reply: any; item: never };
    validate: { request: tools.Validate; reply: string | null; item: never };
  };
  /** The agent loop. Only `agents` calls it. */
  "loop": {
    turn: { request: turn.Turn; reply: turn.TurnResult; item: never };
  };
  /** Makes and removes worktrees of the repository that the call's folder is in. */
  "worktrees": {
    create: { request: worktrees.Create; reply: worktrees.Worktree; item: never };
    release: { request: worktrees.Release; reply: worktrees.Released; item: never };
  };
}

export interface Points {
  /** A row with a `command` adds one entry here. It alone may use stdin and stdout. */
  "command": {
    meta: null;
    methods: {
      main: { request: control.Main; reply: number; item: never };
      signal: { request: control.Signal; reply: null; item: never };
    };
  };
  /** The services that are up. Watch this to learn when a followed one goes or comes back. */
  "service": {
    meta: null;
    methods: {};
  };
  /** Has no entries. Watch this to learn when a row's `State` or the profile changes. */
  "row": {
    meta: null;
    methods: {};
  };
  /** Folders, as the entries' names, whose layers and libraries are not reloaded on sight. */
  "exposed": {
    meta: null;
    methods: {};
  };
  /** The open sessions, each an entry named by its id. Watch it to learn of one that opens or closes. */
  "session.open": {
    meta: agents.OpenSession;
    methods: {};
  };
  /** The sessions that are in a turn or its sequels, each an entry named by its id. */
  "session.running": {
    meta: null;
    methods: {};
  };
  /** The sessions that a plugin needs open between turns, each an entry named by its id. Servers such as `dsh web` close a session that is idle, unless it or a session nested in it has an entry here. */
  "session.held": {
    meta: null;
    methods: {};
  };
  /** Removes what a plugin has kept for deleted sessions. */
  "session.cleanup": {
    meta: cleanup.Cleaner;
    methods: {
      references: { request: cleanup.References; reply: Array<string>; item: never };
      clean: { request: cleanup.Clean; reply: null; item: never };
    };
  };
  /** The sources of completions. Calls have a folder in their context, and the session if there is one yet. One that fails, or takes more than two seconds, offers nothing. */
  "input.complete": {
    meta: completion.Completer;
    methods: {
      complete: { request: completion.Complete; reply: completion.Completions; item: never };
    };
  };
  /** Checks of the user's set-up. An entry's name is the subject that its findings are shown under. */
  "doctor.check": {
    meta: null;
    methods: {
      examine: { request: doctor.Examine; reply: Array<doctor.Diagnosis>; item: never };
    };
  };
  /** The logs of the script plugins that are on trial in creator mode, so that the model can debug them. */
  "script.journal": {
    meta: null;
    methods: {
      read: { request: engine.ReadJournal; reply: Array<string>; item: never };
    };
  };
  /** Hooks that the provider of `files` calls around each write and removal that it allows, in the caller's context. One that fails is skipped, but stops the change if its row is required. */
  "file.hook": {
    meta: null;
    methods: {
      changing: { request: files.Changing; reply: null; item: never };
      changed: { request: files.Changed; reply: null; item: never };
      changing_many: { request: files.ChangingMany; reply: null; item: never };
      changed_many: { request: files.ChangedMany; reply: null; item: never };
    };
  };
  /** An entry `NAME` answers `/api/x/NAME` and all below it. The server has checked the request's host, origin, token and size. Under `/api/sessions/ID/x/NAME` the call has that session's context, and under `/api/folder/x/NAME?cwd=` that folder's. */
  "http.route": {
    meta: null;
    methods: {
      handle: { request: http.Request; reply: http.Response; item: http.Response };
    };
  };
  /** An entry `NAME` answers `/public/NAME` and all below it **without the token**, as a webhook must. So it has to authenticate each request itself. The server has checked the request's host, origin and size. */
  "http.public": {
    meta: null;
    methods: {
      handle: { request: http.PublicRequest; reply: http.Response; item: http.Response };
    };
  };
  /** The views that plugins add to the page, each at `/panels/NAME`. */
  "http.panel": {
    meta: http.Panel;
    methods: {
      script: { request: http.Script; reply: string; item: never };
    };
  };
  /** What plugins put into the page's own views. An entry that is scoped to a session is not shown. */
  "http.slot": {
    meta: http.Slot;
    methods: {
      source: { request: http.Source; reply: http.SlotSource; item: never };
    };
  };
  /** The hooks. Each sees the message as the earlier ones left it, with the session and its folder in the context. One that fails is skipped, but refuses the message if its row is required. */
  "input.before": {
    meta: input.InputHook;
    methods: {
      before: { request: input.Input; reply: input.Verdict; item: never };
    };
  };
  /** The running jobs, each scoped to its session. An entry's name is its kind and its number, as in `subagent 2`. */
  "job": {
    meta: jobs.RunningJob;
    methods: {
      stop: { request: jobs.Stop; reply: null; item: never };
      output: { request: jobs.LatestOutput; reply: string; item: never };
    };
  };
  /** The plugins that limit a turn's tokens, cost or time. Each call is about the turn of its context. */
  "limits.meter": {
    meta: null;
    methods: {
      check: { request: limits.CheckBudget; reply: string | null; item: never };
      charge: { request: limits.Charge; reply: null; item: never };
      when_out_of_time: { request: limits.WhenOutOfTime; reply: string; item: never };
    };
  };
  /** The adapters. An entry's name is what `--adapter` takes. */
  "llm.adapter": {
    meta: llm.Adapter;
    methods: {
      check: { request: llm.Check; reply: llm.Route; item: never };
      probe: { request: llm.Probe; reply: llm.Route; item: never };
      complete: { request: llm.Complete; reply: llm.Completion; item: Array<llm.Delta> };
      render: { request: llm.Render; reply: string; item: never };
      models: { request: llm.ListModels; reply: Array<llm.ModelInfo>; item: never };
    };
  };
  /** Hooks before each attempt. One that fails is skipped, but denies if its row is required. A hook changes what the model sees by appending events. */
  "llm.before": {
    meta: null;
    methods: {
      before: { request: llm.Pending; reply: llm.Verdict; item: never };
    };
  };
  /** Hooks after each attempt. One that fails is skipped. */
  "llm.after": {
    meta: null;
    methods: {
      after: { request: llm.Attempt; reply: llm.Advice; item: never };
    };
  };
  /** The sections that follow the persona, in the point's order. */
  "prompt.section": {
    meta: prompt.Section;
    methods: {
      render: { request: prompt.Render; reply: string; item: never };
    };
  };
  /** Policy that forbids a session every change for a time, such as plan mode. While an entry gives a reason, the session is read-only whatever its level, and no approval takes it further. */
  "sandbox.freeze": {
    meta: null;
    methods: {
      check: { request: sandbox.Frozen; reply: string | null; item: never };
    };
  };
  /** The sessions that are kept apart from the user's work and from each other, such as branches. Each entry is named by a session's id, and holds for the sessions that are nested in that one too. */
  "sandbox.enclosure": {
    meta: sandbox.Enclosure;
    methods: {};
  };
  /** The commands. An entry's name is what follows the slash. Calls have the session and its folder in their context, and no turn. A fault's message is shown to the user. */
  "slash": {
    meta: slash.SlashMeta;
    methods: {
      run: { request: slash.Run; reply: slash.Effect; item: never };
      complete: { request: slash.Complete; reply: Array<user.Choice>; item: never };
    };
  };
  /** The status items. One that is scoped to a session shows only there. To change an item, add an entry with the same name and then remove the old one: of a row's entries with one name, the latest shows. */
  "status": {
    meta: status.Status;
    methods: {};
  };
  /** The kinds of agent that can take a task. None may allow it more than the call's session has, and a call that is cancelled ends all that it began. */
  "subagent.provider": {
    meta: subagents.Provider;
    methods: {
      run: { request: subagents.Task; reply: subagents.Report; item: never };
    };
  };
  /** The tools. `Tool` adds one. */
  "tool": {
    meta: tools.ToolMeta;
    methods: {
      invoke: { request: tools.Invoke; reply: tools.Output; item: string };
      offered: { request: tools.Offered; reply: boolean; item: never };
    };
  };
  /** Hooks that may rewrite or deny a call. One that fails is skipped, but denies if its row is required. An answer with an unknown field or a wrong type denies. */
  "tool.before": {
    meta: null;
    methods: {
      before: { request: tools.Before; reply: tools.Verdict; item: never };
    };
  };
  /** Policy, such as approval. Guards see the final arguments and can only deny. One that fails denies, and so does an answer with an unknown field or a wrong type. */
  "tool.guard": {
    meta: null;
    methods: {
      guard: { request: tools.Guard; reply: tools.Ruling; item: never };
      confirm_filter: { request: tools.ConfirmFilter; reply: filter.Filter; item: never };
    };
  };
  /** Hooks that see a tool's output before it is logged, and may give another. One that fails is skipped, but withholds the output if its row is required. */
  "tool.after": {
    meta: null;
    methods: {
      after: { request: tools.After; reply: tools.Output | null; item: never };
    };
  };
  /** Hooks that see a running command's output before front ends do, and give what may be shown of it. If one fails, those lines are not shown. A required row whose `tool.after` hook applies to the call must have an entry here too, or nothing is shown before the result. */
  "tool.preview": {
    meta: null;
    methods: {
      preview: { request: tools.Preview; reply: string; item: never };
    };
  };
  /** What can drive one turn in the place of the loop, when it is named in an `Act`. */
  "turn.action": {
    meta: null;
    methods: {
      perform: { request: turn.Perform; reply: turn.TurnResult; item: never };
    };
  };
  /** Hooks at a turn's start, once its first message is in the log. The turn waits for them. One that fails is skipped, but fails the turn if its row is required. */
  "turn.before": {
    meta: null;
    methods: {
      before: { request: turn.Begin; reply: null; item: never };
    };
  };
  /** Hooks at the end of a turn that was neither cancelled nor halted. The turn lasts until they have answered. One that fails is skipped, but fails the turn if its row is required. */
  "turn.after": {
    meta: null;
    methods: {
      after: { request: turn.Ending; reply: turn.Sequel; item: never };
    };
  };
  /** The front ends that have a person to ask, each for one session or for all. They put one question at a time, and withdraw one whose call is cancelled. */
  "user": {
    meta: null;
    methods: {
      ask: { request: user.Ask; reply: user.Answer; item: never };
    };
  };
  /** The search engines. A back end adds its entry only if it is set up, and the first is used. */
  "web.search": {
    meta: null;
    methods: {
      search: { request: web.Search; reply: Array<web.Found>; item: never };
    };
  };
}

export interface Hooks {
  "llm.before": { request: llm.Pending; reply: llm.Verdict; item: never };
  "llm.after": { request: llm.Attempt; reply: llm.Advice; item: never };
  "tool.before": { request: tools.Before; reply: tools.Verdict; item: never };
  "tool.guard": { request: tools.Guard; reply: tools.Ruling; item: never };
  "tool.after": { request: tools.After; reply: tools.Output | null; item: never };
  "tool.preview": { request: tools.Preview; reply: string; item: never };
  "turn.before": { request: turn.Begin; reply: null; item: never };
  "turn.after": { request: turn.Ending; reply: turn.Sequel; item: never };
  "web.search": { request: web.Search; reply: Array<web.Found>; item: never };
}

export interface Events {
  "session.start": events.SessionStart;
  "session.title": events.Titled;
  "session.provenance": events.Provenance;
  "loop.choice": turn.LoopChoice;
  "turn.start": events.TurnStart;
  "turn.end": events.TurnEnd;
  "user.message": events.UserMessage;
  "context.setup": events.Setup;
  "context.message": events.CopiedMessage;
  "context.clear": events.Cleared;
  "context.prune": events.Pruned;
  "context.summary": events.Summary;
  "context.rewind": events.Rewound;
  "model.request": events.ModelRequest;
  "model.reply": events.ModelReply;
  "model.failure": events.ModelFailure;
  "tool.call": events.ToolStart;
  "tool.result": events.ToolResult;
  "side.view": events.View;
  "side.request": events.ModelRequest;
  "side.reply": events.ModelReply;
  "side.failure": events.ModelFailure;
  "side.usage": limits.ExternalUsage;
  "plan.choice": plan.Planning;
  "todo.list": plan.Todos;
  "goal.choice": plan.Goal;
  "subagent.start": subagents.SubagentStart;
  "subagent.usage": cost.NestedUsage;
  "subagent.denial": events.Denial;
  "branch.end": branches.BranchEnd;
}
