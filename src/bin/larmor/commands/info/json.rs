//! Summaries and attributes as JSON that is safe to show.

use larmor::io::Attribute;
use larmor::mri::Summary;
use serde_json::{Map, Value, json};

/// Whole numbers below this are exact in double precision.
const EXACT_BELOW: f64 = 1e15;

pub fn summary_as_json(summary: &Summary) -> Value {
    let counters: Map<String, Value> =
        summary.counters.iter().map(|&(name, count)| (name.to_owned(), json!(count))).collect();
    json!({
        "dialect": summary.dialect.to_string(),
        "images": summary.has_images,
        "matrix": summary.matrix,
        "recon_matrix": summary.recon_matrix,
        "field_of_view": summary.field_of_view,
        "coils": summary.coils,
        "counters": counters,
        "sampling": summary.sampling,
    })
}

pub fn attribute_as_json(attribute: &Attribute) -> Value {
    match (attribute, attribute.numbers()) {
        (Attribute::Text(text), _) => json!(text),
        (Attribute::Texts(texts), _) => json!(texts),
        (Attribute::Numbers(array), Some(numbers)) if array.shape().is_empty() => number_as_json(numbers[0]),
        (_, Some(numbers)) => numbers.into_iter().map(number_as_json).collect(),
        (Attribute::Numbers(array), None) => json!({ "type": array.dtype().to_string(), "shape": array.shape() }),
        (Attribute::Other(kind), _) => json!({ "type": kind }),
        _ => Value::Null,
    }
}

/// `number` without a decimal point, if it is whole.
fn number_as_json(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < EXACT_BELOW { json!(number as i64) } else { json!(number) }
}

/// JSON leaves the control characters from DEL up as they are, and a terminal would act on them. This escapes them too.
pub fn with_controls_escaped(json: &str) -> String {
    let mut safe = String::new();
    for character in json.chars() {
        if character.is_control() && character != '\n' {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}
