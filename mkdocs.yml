site_name: pgmkit
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            heading_level: 3
            filters: ["!^_", "!^(model|by_em|from_statistics|encoded|unchecked|cell|restricted|to_table|with_variables|for_gaussians|variables_of)$"]
            docstring_options: {warn_missing_types: false}
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - index.md
  - Tutorials:
      - tutorials/classify.md
      - tutorials/diagnose.md
      - tutorials/structure.md
      - tutorials/simulate.md
  - Networks:
      - networks.md
      - inference.md
      - diagrams.md
      - files.md
  - Learning:
      - data.md
      - fitting.md
      - structure.md
      - incomplete-data.md
      - large-data.md
  - Classifying:
      - classifiers.md
      - choosing.md
      - discretisation.md
      - text.md
      - explain.md
  - Extending:
      - write-a-learner.md
      - write-a-cpd.md
      - architecture.md
  - Reference:
      - api.md
      - migrating.md
      - limits.md
      - json-format.md
      - benchmarks.md
      - changelog.md
