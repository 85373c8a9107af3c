use codegenie_ports::{Plugin, Published, SourceTree};
use codegenie_types::Files;

/// The project in `before` needs and locks only `lib` 1.0.0. `after` is the same with `lib` 1.0.1, within that range.
pub fn plugin(plugin: &dyn Plugin, before: &dyn SourceTree, after: &dyn SourceTree) {
    let read = |changes: &Files| plugin.read(before, changes, &Published::new());
    let project = read(&Files::new()).unwrap();
    let lockfile = &project.lockfile;
    assert_eq!(plugin.claim(before).lockfile.as_ref(), Some(lockfile));
    assert!(project.sources.contains(lockfile) && project.out_of_step.is_none() && project.not_assessed.is_empty());

    let pins: Vec<_> = project.graph.pins().collect();
    let [(lib, pin)] = pins[..] else { panic!("{pins:?}") };
    assert_eq!(pin.to_string(), "lib@1.0.0");
    let edge = project.graph.dependents(lib).next().unwrap();
    assert!(project.graph[edge.from].is_project() && project.graph.is_met(edge) && !edge.sites.is_empty());

    let old = String::from_utf8(before.read(lockfile).unwrap().unwrap()).unwrap();
    let line = plugin.lines(old.as_bytes())[&project.graph[lib].key];
    assert!(old.lines().nth(line - 1).unwrap().contains("lib"));

    let changes = Files::from([(lockfile.clone(), after.read(lockfile).unwrap().unwrap().into())]);
    let steps = plugin.commits(before, &changes, &[vec![pin.name.clone()]]).unwrap();
    assert_eq!(steps.iter().map(|step| &step.files).collect::<Vec<_>>(), [&changes]);
    for graph in [&*read(&changes).unwrap().graph, &steps[0].graph] {
        assert_eq!(graph.pins().map(|(_, pin)| pin.to_string()).collect::<Vec<_>>(), ["lib@1.0.1"]);
    }

    // None of these may pass for a project without dependencies.
    for broken in [String::new(), "\0{".to_owned(), format!("<<<<<<< HEAD\n{old}=======\n>>>>>>> other\n")] {
        let result = read(&Files::from([(lockfile.clone(), broken.as_str().into())]));
        assert!(result.map_or(true, |it| it.out_of_step.is_some() || !it.not_assessed.is_empty()), "{broken:?}");
    }
}
