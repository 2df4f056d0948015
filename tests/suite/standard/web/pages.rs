//! What `web_fetch` makes of HTML.

use dsh_tests::assert_has;

use super::site::{Site, answer};
use super::{allow, calling, fetch, results};

/// Serves each page with its type, and gives the site's address and the results without their first line.
fn fetched<const N: usize>(pages: [(&'static str, Vec<u8>); N]) -> (String, [String; N]) {
    let site = Site::new(move |request| {
        let (kind, body) = &pages[request.target["/docs/".len()..].parse::<usize>().unwrap()];
        answer(200, kind, body)
    });
    let dsh = calling((0..N).map(|at| fetch(site.at(&format!("/docs/{at}")))));
    let results = results(&dsh, &[&allow(&[&site]), "tool-web.timeout_ms=600000"]);
    (site.url, results.map(|text| text.split_once('\n').map_or(&*text, |(_, rest)| rest).trim().to_owned()))
}

const PAGE: &str = r##"<!doctype html><title> The &amp;
guide </title><style>p { color: red }</style><body style="display:none">
<nav><a href="/">GONE</a></nav><script>GONE("<p>")</script><!-- GONE -->
<div hidden>GONE</div><my-menu aria-hidden="true">GONE</my-menu><svg><title>GONE</title></svg>
<h1>Start<a href="#start" style="color: red; DISPLAY : none !important">GONE</a></h1>
<p>See<a href="next (2).html"> the <b>next</b> </a>page, <a href="javascript:go()">this</a> and
<img src="../a.png" alt="a chart"><img src="data:image/png;base64,GONE">.
<ul><li>one<li hidden>GONE<li>two</ul>
<pre><code class="language-rust">if a &lt; b {
    <a href="/go">go</a>(<span>a_b</span>);
}</code></pre>
<table><tr><td>Key<td>Meaning<tr hidden><td>GONE<tr><td><code>a|b</code><td><p>x<p>y</table>
<noscript><p>No scripts</p></noscript>"##;

const MARKDOWN: &str = "Title: The & guide

# Start

See [the **next**](SITE/docs/next%20%282%29.html) page, this and ![a chart](SITE/a.png).\x20

- one
- two

```rust
if a < b {
    go(a_b);
}
```

| Key | Meaning |
| --- | --- |
| `a\\|b` | x y |

No scripts";

#[test]
fn a_page_becomes_clean_markdown() {
    let pages = [
        PAGE,
        "<base href=/v2/><a href=a>a</a>",
        "<div id=app></div>",
        "<table><td><p>a<p>b</table>",
        "menu<main hidden>old</main><main>main</main>",
        "around<main> </main>",
    ];
    let (url, [page, based, empty, layout, main, around]) =
        fetched(pages.map(|page| ("text/html", page.into())));
    assert_eq!(page, MARKDOWN.replace("SITE", &url));
    assert_eq!(based, format!("[a]({url}/v2/a)"));
    assert_eq!((&*empty, &*layout), ("(no text; scripts are not run)", "a\n\nb"));
    assert_eq!((&*main, &*around), ("main\n\n---\nThe rest of the page:\n\nmenu", "around"));
}

#[test]
fn the_charset_comes_from_a_mark_then_the_header_then_a_meta() {
    let gbk = |head: &str| [head.as_bytes(), b"\xcb\xae"].concat();
    let (_, results) = fetched([
        ("text/html", "水".into()),
        ("Text/HTML; Charset=\"GBK\"", gbk("<meta charset=utf-8>")),
        ("text/html", gbk("<!-- <meta charset=big5> --><META CHARSET='gb2312'>")),
        ("text/html", gbk("<meta http-equiv=Content-Type content='text/html; charset=GBK'>")),
        ("text/html", "<meta charset=utf-16>水".into()),
        ("text/html; charset=gbk", "\u{feff}水".into()),
        ("text/html", b"\xff\xfe\x34\x6c".into()),
        ("text/plain; charset=gbk", gbk("")),
    ]);
    assert_eq!(results, ["水"; 8]);
}

#[test]
fn a_page_that_is_too_deep_or_swells_is_refused() {
    let open: String = (0..400).map(|n| format!("<b id={n}>")).collect();
    let pages = [
        "<div>".repeat(900_000),
        "<b><div></b>".repeat(300_000),
        "<template>".repeat(400_000),
        format!("<p>{open}{}", "<p>x".repeat(100_000)),
        format!("<base href=/{}/>{}", "x".repeat(100_000), "<a href=a>a</a> ".repeat(10_000)),
        format!("{}{}", "<blockquote>".repeat(500), "<p>x".repeat(10_000)),
        format!("{}bottom", "<ol><li>".repeat(254)),
        format!("{}bottom", "<table><td>".repeat(127)),
        format!("{}bottom", "<p>unclosed<li>too".repeat(2000)),
    ];
    let (_, [a, b, c, reopened, links, quotes, fitting @ ..]) =
        fetched(pages.map(|page| ("text/html", page.into())));
    for deep in [a, b, c] {
        assert_has(&deep, &["nested more than 512 elements deep (tool-web.max_depth)"]);
    }
    assert_has(&reopened, &["too many tags open"]);
    for swollen in [links, quotes] {
        assert_has(&swollen, &["far more Markdown"]);
    }
    for result in fitting {
        assert!(result.ends_with("bottom"), "{result}");
    }
}

#[test]
fn what_the_pages_style_sheets_always_hide_is_left_out() {
    let page = r#"<style>/* .a { display: none } */ @import "x"; .off, #ghost, aside p.note { color: red; display: none }
        @layer base { .layered { visibility: hidden !important } }
        .tab { display: none } .tab.chosen { display: block } a:hover { display: none }
        @media print { .screen { display: none } } @media (min-width: 9em) { .md\:block { display: block } }
        </style><style media=print>p { display: none }</style>
        <p class="x off">GONE<p id=ghost>GONE<p class=layered>GONE<aside><div><p class=note>GONE</div></aside>
        <p class=a>a<p class=note>b<p class=tab>c<p class=screen>d<p class="off md:block">e
        <p class=off style="display: block">f<p><a>g</a>"#;
    let (_, [text]) = fetched([("text/html", page.into())]);
    assert_eq!(text.split_whitespace().collect::<String>(), "abcdefg");
}
