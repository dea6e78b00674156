site_name: GraphPath
theme:
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - Your study: [your-data.md, mutations.md, sources.md, cli.md, python-api.md, long-runs.md]
  - Results: [report.md, interpretation.md, statistics.md, new-cohorts.md, subtypes.md]
  - Evidence: [models.md, baselines.md, performance.md, reproduction.md]
  - Methods: [method.md, pathway-test.md]
  - Developing: [plugins.md, reference.md, architecture.md]
