//! Small valid files, for a server that has none of the kind that a tool asks for.

use std::io::{self, Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

/// Eight by eight grey pixels.
const PNG: &[u8] = b"\x89\x50\x4e\x47\x0d\x0a\x1a\x0a\x00\x00\x00\x0d\x49\x48\x44\x52\x00\x00\
    \x00\x08\x00\x00\x00\x08\x08\x00\x00\x00\x00\xe1\x64\xe1\x57\x00\x00\x00\
    \x0e\x49\x44\x41\x54\x78\x9c\x63\x68\x80\x02\x06\xca\x18\x00\x80\x84\x20\
    \x01\x0d\x80\x24\x61\x00\x00\x00\x00\x49\x45\x4e\x44\xae\x42\x60\x82";

pub fn of_kind(ending: &str) -> io::Result<Vec<u8>> {
    let text = match ending {
        "png" => return Ok(PNG.to_vec()),
        "pdf" => return Ok(pdf().into_bytes()),
        "xlsx" => return workbook(),
        "md" => "# Sample\n\nA short sample sentence.\n",
        "csv" => "id,name,amount\n1,amber,10\n2,cedar,20\n",
        "json" => "{\"name\": \"sample\", \"items\": [1, 2]}\n",
        "yaml" => "name: sample\nitems: [1, 2]\n",
        "xml" => "<sample><item id=\"1\">amber</item></sample>\n",
        "html" => "<!doctype html><title>Sample</title><p>A short sample sentence.</p>\n",
        "py" => "def add(a, b):\n    return a + b\n",
        "js" => "function add(a, b) {\n  return a + b;\n}\n",
        "svg" => "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"8\" height=\"8\"/>\n",
        _ => "A short sample sentence.\nA second line.\n",
    };
    Ok(text.into())
}

/// One page with one line of text.
fn pdf() -> String {
    let drawing = "BT /F1 12 Tf 20 100 Td (A short sample sentence.) Tj ET";
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        &format!(
            "<</Length {}>>\nstream\n{drawing}\nendstream",
            drawing.len()
        ),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ];
    let size = objects.len() + 1;
    let mut body = String::from("%PDF-1.4\n");
    let mut offsets = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        offsets += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{body}{offsets}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n",
        body.len()
    )
}

/// One sheet, `Sheet1`, with a heading and one row.
fn workbook() -> io::Result<Vec<u8>> {
    const SCHEMAS: &str = "http://schemas.openxmlformats.org";
    const TYPE: &str = "application/vnd.openxmlformats";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
            <Relationship Id="r1" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>
            </Relationships>"#
        )
    };
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">
        <Default Extension="rels" ContentType="{TYPE}-package.relationships+xml"/>
        <Override PartName="/xl/workbook.xml" ContentType="{TYPE}-officedocument.spreadsheetml.sheet.main+xml"/>
        <Override PartName="/xl/worksheets/sheet1.xml" ContentType="{TYPE}-officedocument.spreadsheetml.worksheet+xml"/>
        </Types>"#
    );
    let book = format!(
        r#"<workbook xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships">
        <sheets><sheet name="Sheet1" sheetId="1" r:id="r1"/></sheets>
        </workbook>"#
    );
    let sheet = format!(
        r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><dimension ref="A1:A2"/><sheetData>
        <row r="1"><c r="A1" t="inlineStr"><is><t>amount</t></is></c></row>
        <row r="2"><c r="A2"><v>10</v></c></row>
        </sheetData></worksheet>"#
    );
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, part) in [
        ("[Content_Types].xml", types),
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", book),
        (
            "xl/_rels/workbook.xml.rels",
            link("worksheet", "worksheets/sheet1.xml"),
        ),
        ("xl/worksheets/sheet1.xml", sheet),
    ] {
        archive.start_file(name, SimpleFileOptions::default())?;
        archive.write_all(part.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}
