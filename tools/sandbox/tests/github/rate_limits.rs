//! The hourly budget of GraphQL points.

use serde_json::json;

use crate::world::World;

#[test]
fn points_follow_the_formula_and_each_account_exhausts_its_own_budget() {
    let world = World::new();
    // 1 + 100 + 10,000 + 10,000 fetches.
    let query = "{ rateLimit { cost remaining } repository(owner: \"acme\", name: \"shop\") { pullRequests(first: 100) { nodes { \
        commits(first: 100) { nodes { commit { parents(first: 1) { totalCount } comments(first: 1) { totalCount } } } } } } } }";
    assert_eq!(
        world.graphql("agent", query).json()["data"]["rateLimit"],
        json!({"cost": 201, "remaining": 4799})
    );
    for _ in 0..24 {
        world.graphql("agent", query).json();
    }
    world
        .graphql("agent", "{ viewer { login } }")
        .refused("rate limit exceeded");
    world.graphql("human", "{ viewer { login } }").json();
    assert_eq!(world.control("points --reset").trim(), "5026");
    world.graphql("agent", "{ viewer { login } }").json();
    assert_eq!(world.control("points").trim(), "1");
}
