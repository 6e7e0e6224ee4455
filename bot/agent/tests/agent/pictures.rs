//! Pictures from people and tools, and models that cannot take them.

use scripted_model::{Api, Call, Fault, ScriptedModel};
use threadwright_agent::{AgentError, Event, Steering};

use crate::support::{Desk, picture, run};

fn sent(numbers: &[u8]) -> Vec<(String, String)> {
    numbers.iter().map(|&number| ("image/png".into(), picture(number).data)).collect()
}

fn shown(id: &str, text: &str, number: u8) -> Steering {
    Steering::new(id, text).images(vec![picture(number)])
}

#[tokio::test]
async fn pictures_reach_the_model_unless_config_says_it_cannot_see() {
    for api in Api::ALL {
        for (config, expected) in [("", sent(&[1, 9])), ("vision = false", sent(&[]))] {
            let (server, desk) = (ScriptedModel::start().await, Desk::default());
            let script = server.script("the task").parallel(["look", "say a"].map(Call::bash)).say("Done.");
            desk.inbox.lock().push(shown("m1", " ", 1));
            desk.go(&run(&server, api, config)).await.unwrap();

            server.assert_no_violations();
            let request = script.last_request();
            assert_eq!(request.images(), expected, "{api:?}");
            assert_eq!(
                request.body.to_string().matches("you cannot be shown it").count(),
                2 - expected.len()
            );
            assert!(format!("{:?}", desk.entries()).contains(&picture(1).data), "the transcript keeps them");
        }
    }
}

#[tokio::test]
async fn a_picture_that_is_turned_down_stays_out_and_earlier_ones_stay_in() {
    let refusals = [
        Fault::status(400, r#"{"error":{"message":"Could not process image"}}"#),
        Fault::status(404, r#"{"error":{"message":"No endpoints found that support image input"}}"#),
        Fault::status(500, r#"{"error":"this model is missing data required for image input"}"#),
        Fault::status(400, "unknown variant `image_url`"),
    ];
    for (api, refusal) in Api::ALL.into_iter().zip(refusals) {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let script =
            server.script("the task").bash("look").say("One.").fault(refusal).say("Two.").say("Three.");
        let run = run(&server, api, "");
        desk.go(&run).await.unwrap();
        for message in [shown("m1", "a broken one", 1), shown("m2", "a good one", 2)] {
            desk.inbox.lock().push(message);
            desk.go(&run).await.unwrap();
        }

        let requests = script.requests();
        let pictures: Vec<_> = requests.iter().map(|it| it.images()).collect();
        assert_eq!(pictures, [&[][..], &[9], &[9, 1], &[9], &[9, 2]].map(sent), "{api:?}");
        assert!(requests[3].extends(&requests[1]) && requests[4].extends(&requests[3]));
    }
}

#[tokio::test]
async fn a_request_that_fails_without_its_pictures_too_loses_none() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    let script = server.script("the task").say("Done.");
    desk.inbox.lock().push(shown("m1", "see", 1));
    server.set_outage(Some(Fault::status(400, "no such parameter")));
    let run = run(&server, Api::OpenAi, "");
    assert!(matches!(desk.go(&run).await, Err(AgentError::Rejected { .. })));
    server.set_outage(None);
    desk.go(&run).await.unwrap();
    assert_eq!(script.requests().iter().map(|it| it.images().len()).collect::<Vec<_>>(), [1, 0, 0, 0, 1]);
}

#[tokio::test]
async fn pictures_count_towards_the_window() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.set_context_window(10_000);
        let script =
            (0..5).fold(server.script("the task"), |script, _| script.parallel(["look"; 2].map(Call::bash)));
        let script = script.say("Done.");
        desk.go(&run(&server, api, "context_window = 10000")).await.unwrap();
        server.assert_no_violations();
        assert!(desk.count(|it| *it == Event::Compacting) > 0);
        assert!(script.last_request().images().len() < 6);
    }
}

#[tokio::test]
async fn a_task_whose_pictures_alone_overflow_goes_on_without_them() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.set_context_window(2000);
    server.script("the task").say("Done.");
    desk.inbox.lock().extend([shown("m1", "this", 1), shown("m2", "that", 2)]);
    assert_eq!(desk.go(&run(&server, Api::Anthropic, "")).await.unwrap().text, "Done.");
}
