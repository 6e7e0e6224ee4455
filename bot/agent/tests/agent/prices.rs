//! What a call costs, by the config's price or the provider's word.

use scripted_model::{Api, Fault, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::Money;

use crate::support::{Desk, run, run_as};

const PRICE: &str = "price = { input = 3, cached = 0.3, cache_write = 6, output = 15 }";

#[tokio::test]
async fn a_call_is_priced_exactly_or_not_at_all() {
    let details = json!({"cached_tokens": 600, "cache_write_tokens": 100});
    let usage = |more: Value| {
        let mut usage =
            json!({"prompt_tokens": 1000, "prompt_tokens_details": details, "completion_tokens": 10});
        usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        usage
    };
    let own_key = json!({"cost": 0.001, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.02}});
    let cases = [
        (PRICE, usage(json!({})), Some(900_000 + 180_000 + 600_000 + 150_000)),
        ("price = { input = 4, output = 0 }", usage(json!({})), Some(300 * 4000 + 600 * 400 + 100 * 5000)),
        ("price = { input = 0.0000001, output = 0 }", usage(json!({})), Some(1)),
        (PRICE, usage(json!({"total_tokens": 1020})), Some(900_000 + 180_000 + 600_000 + 300_000)),
        (PRICE, usage(json!({"cost": 0.000_123_4})), Some(123_400)),
        ("", usage(json!({"cost": 0})), Some(0)),
        ("", usage(own_key), Some(21_000_000)),
        ("", usage(json!({"cost": -1})), None),
        ("", usage(json!({})), None),
        (PRICE, Value::Null, None),
        (PRICE, json!({"prompt_tokens": 0, "completion_tokens": 0}), None),
        ("price = { input = 0, output = 0 }", Value::Null, Some(0)),
    ];
    for (price, usage, nanos) in cases {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let frame =
            json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}], "usage": usage});
        server.script("the task").fault(Fault::Frames(vec![format!("data: {frame}")]));
        desk.go(&run(&server, Api::OpenAi, price)).await.unwrap();
        let spend = desk.entries()[1].spend().unwrap().clone();
        assert_eq!(spend.cost, nanos.map(Money::from_nanos), "{price} {usage}");
        assert!(spend.usage.or(spend.estimate).unwrap().input > 0);
    }
}

#[tokio::test]
async fn answers_that_cannot_be_used_are_paid_for_too() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.script("the task").fault(Fault::Empty).say("Done.");
    desk.go(&run_as(&server, Api::OpenAi, "anthropic/claude-sonnet-5", "")).await.unwrap();
    let costs: Vec<_> = desk.entries().iter().filter_map(|entry| entry.spend()?.cost).collect();
    assert_eq!(costs, [Money::from_nanos(250_000_000); 2]);
}

#[test]
fn only_nothing_is_shown_as_nothing() {
    let shown =
        [0, 1, 1_234_567, 9_999_999, 14_999_999, 1_995_000_000].map(|it| Money::from_nanos(it).to_string());
    assert_eq!(shown, ["$0.00", "$0.0001", "$0.0013", "$0.0100", "$0.01", "$2.00"]);
}
