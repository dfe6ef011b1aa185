//! How fast the test kit tries seeds.

use std::time::Duration;

use reprise_test::App;
use reprise_tests::{guests, host};
use serde_json::Value;

use crate::report::{figure, median};

const SEEDS: u64 = 5000;

/// The large order, with approval and the default faults. Starting the hosts is included.
pub fn order_saga() {
    let order = include_str!("../../../examples/order/large-order.json");
    let order: Value = serde_json::from_str(order).unwrap();
    let app = App::at(guests::path("order")).hosted_by(host::binary());
    let time = median(3, || {
        app.explore().seeds(SEEDS).check(|test| {
            let run = test.start("fulfil", &order);
            run.at(Duration::from_hours(1)).signal("approve", true);
            let shipped = run.result::<Value>().is_ok();
            assert_eq!(shipped, !test.attempts("ship").is_empty());
        });
    });
    let rate = SEEDS as f64 / time.as_secs_f64();
    figure("explore the order saga, on all cores", rate, "seeds/s");
}
