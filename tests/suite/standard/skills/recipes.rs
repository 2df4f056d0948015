//! The recipes of the bundled skills, run by the `bash` tool.

use dsh_tests::{Dsh, Reply, assert_has};

use super::loading;

/// Runs a skill's Python blocks, those for LibreOffice if it is to `render`, and then the Python `check`.
/// Gives all that they print.
fn run(name: &str, render: bool, check: &str) -> String {
    let python = std::env::var("DSH_TEST_PYTHON")
        .expect("DSH_TEST_PYTHON must name a Python that has tests/python/requirements.txt");
    let loader = loading(&[name]);
    loader.run(&[]).ok();
    let text = loader.results().remove(0);
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let mut script = "set -e\n".to_owned();
    for (language, code) in blocks.chain([("python", check)]) {
        if language == "python" {
            script += &format!("'{python}' - <<'END'\n{code}\nEND\n");
        } else if render && code.contains("soffice") {
            script += &format!("{{\n{code}}} || exit\n");
        }
    }
    let dsh = Dsh::new([Reply::bash(&(script + "echo ALL RAN")), Reply::text("done")]);
    // LibreOffice puts a socket in /tmp, which is not the temp folder of a test's dsh.
    dsh.run(if render { &["--sandbox", "full-access"] } else { &[] }).ok();
    let printed = dsh.results().remove(0);
    assert_has(&printed, &["ALL RAN"]);
    printed
}

#[test]
#[ignore = "needs Python packages; scripts/test-all runs it"]
fn needs_python_each_recipe_makes_reads_and_edits_its_document() {
    let run = |name, check| run(name, false, check);
    let bold = "import docx\nprint([r.text for r in docx.Document('report-edited.docx').paragraphs[2].runs if r.bold])";
    let docx = run("docx", bold);
    assert_has(&docx, &["[Heading 1] Summary", "North | 120 | 3,000", "\nSales rose by 14%.\n", "['14%']"]);
    let edited =
        "import openpyxl\nprint([c.value for c in openpyxl.load_workbook('sales-edited.xlsx').active[3]])";
    assert_has(&run("xlsx", edited), &["North | 120 | 25 | =B2*C2 -> None", "['South', 100, 30, '=B3*C3']"]);
    let order = "['Quarterly review', 'The north leads', 'Sales rose by 12%']";
    assert_has(&run("pptx", ""), &["(3000.0, 2400.0, 2660.0)", "Notes: Mention the new shops.", order]);
    let stamps = "import pypdf\nprint(['DRAFT' in p.extract_text() for p in pypdf.PdfReader('report-edited.pdf').pages])";
    let pdf = run("pdf", stamps);
    assert_has(&pdf, &["R&D costs were flat.", "{'approver': 'Finance'}", "page-2.png", "[True, True]"]);
}

#[test]
#[ignore = "needs Python packages, LibreOffice and Poppler; scripts/test-all runs it"]
fn needs_libreoffice_each_document_renders_and_the_workbook_calculates() {
    let run = |name, check| run(name, true, check);
    let docx = run("docx", "");
    assert!(docx.contains("page-1.png") && !docx.contains("page-2.png"), "{docx}");
    assert_has(&run("pptx", ""), &["page-3.png"]);
    let total = "import openpyxl\n\
        print('total', openpyxl.load_workbook('calculated/sales-edited.xlsx', data_only=True).active['D5'].value)";
    assert_has(&run("xlsx", total), &["page-1.png", "total 8660\n"]);
}
