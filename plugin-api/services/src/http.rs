//! `http.route` and `http.panel`: what plugins add to the web app.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// An entry `NAME` answers `/api/x/NAME` and all below it. The server has checked the request's
    /// host, origin, token and size.
    point Routes<()> = "http.route" {
        "handle": Request => Response;
    }
}

/// A request to a plugin's route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// What follows `/api/x/NAME/`, decoded.
    pub path: String,
    /// The query's fields, decoded.
    pub query: BTreeMap<String, String>,
    /// The body, which must be UTF-8.
    pub body: String,
}

/// A route's answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The status; by default, 200.
    pub status: Option<u16>,
    /// The body's type; by default, `application/json`.
    pub content_type: Option<String>,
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
