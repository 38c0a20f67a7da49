//! Switches' names, shortened to fit a drawing.

/// A switch's description without what all of its kind share: `LG25` of `MF0;LG25:MQM8700/U1`.
pub fn short_name(name: &str) -> &str {
    let Some(own) = name.strip_prefix("MF0;") else { return name };
    // The chips of a chassis differ in their slot, which follows the model.
    own.rsplit_once(':').filter(|(_, model)| model.matches('/').count() < 2).map_or(own, |(host, _)| host)
}

/// A chip is known by its place in its chassis, such as `L11/U2`.
pub fn switch_label<'a>(name: &'a str, chassis: Option<&str>) -> &'a str {
    let place = chassis.and_then(|chassis| name.strip_prefix(chassis)?.get(1..));
    place.filter(|place| !place.is_empty()).unwrap_or_else(|| short_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_keeps_what_tells_switches_apart() {
        let names = ["MF0;LG25:MQM8700/U1", "MF0;core:MCS8500/L11/U2", "MF0;core:MCS8500", "leaf:1"].map(short_name);
        assert_eq!(names, ["LG25", "core:MCS8500/L11/U2", "core", "leaf:1"]);
    }
}
