//! `http.route`, `http.public`, `http.panel` and `http.slot`: what plugins add to the web app.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// An entry `NAME` answers `/api/x/NAME` and all below it. The server has checked the request's
    /// host, origin, token and size. Under `/api/sessions/ID/x/NAME` the call has that session's context, and
    /// under `/api/folder/x/NAME?cwd=` that folder's.
    point Routes<()> = "http.route" {
        "handle": Request => Response, streams Response;
    }
}

dsh_sdk::contract! {
    /// An entry `NAME` answers `/public/NAME` and all below it **without the token**, as a webhook must. So it has
    /// to authenticate each request itself. The server has checked the request's host, origin and size.
    point PublicRoutes<()> = "http.public" {
        "handle": PublicRequest => Response, streams Response;
    }
}

/// A request that anybody who reaches the server may have sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PublicRequest(pub Request);

/// A request to a plugin's route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// What follows the route's name and a slash, decoded.
    pub path: String,
    /// The query's fields, decoded.
    pub query: BTreeMap<String, String>,
    /// The headers, by their names in lower case. A repeated one's values are joined by commas. Cookies, and
    /// any header with dsh's token, are left out.
    pub headers: BTreeMap<String, String>,
    /// The body as it was sent, which must be UTF-8.
    pub body: String,
}

/// A route's answer. To stream one, send several as items: the first gives the status and the headers, and
/// each adds its body, as does the reply. The call is cancelled when the client leaves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The status; by default, 200.
    pub status: Option<u16>,
    /// The body's type; by default, `application/json`.
    pub content_type: Option<String>,
    /// Further headers. Those of the server's own protection, of cookies and of framing cannot be set.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: String,
}

dsh_sdk::contract! {
    /// The views that plugins add to the page, each at `/panels/NAME`.
    point Panels<Panel> = "http.panel" {
        "script": Script => String;
    }
}

/// What a panel says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Panel {
    /// What its link says.
    pub title: String,
}

/// Asks for a panel's JavaScript module, which is served without a token and so holds no secret. It
/// exports `mount(element, { request, signal })`, and runs with all the rights of the page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {}

dsh_sdk::contract! {
    /// What plugins put into the page's own views. An entry that is scoped to a session is not shown.
    point Slots<Slot> = "http.slot" {
        "source": Source => SlotSource;
    }
}

/// What an entry of [`Slots`] says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Slot {
    /// Where it goes.
    pub kind: SlotKind,
    /// What a pane's tab or a theme's menu item says.
    pub title: String,
    /// The title in other languages, by their codes, such as `zh`.
    pub titles: BTreeMap<String, String>,
    /// The names of the tools whose calls a card shows.
    pub tools: Vec<String>,
}

/// A place in the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotKind {
    /// The body of a tool call's row.
    Card,
    /// An item above the composer.
    Status,
    /// A tab of the side pane.
    Pane,
    /// A control in the composer's bar.
    Button,
    /// A style sheet that the user can pick.
    Theme,
    /// A kind from a later version, which is not shown.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Asks for a slot's [`SlotSource`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {}

/// A slot's code. It is served without a token, and so holds no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SlotSource {
    /// A JavaScript module that exports `mount(element, context)`, and runs with all the rights of the page.
    /// A theme has none.
    pub script: String,
    /// CSS, which applies to the whole page once the slot has been shown, and until its plugin unloads.
    pub style: String,
    /// Further modules by their names, such as `tree.js`, which the script imports as `./tree.js`.
    pub modules: BTreeMap<String, String>,
}
