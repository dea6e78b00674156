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
  - Jobs: [predict.md, biology.md, subtypes.md, validate.md, signatures.md, plugins.md]
  - Look up: [your-data.md, sources.md, outputs.md, python.md, reference.md]
  - Evidence: [method.md, benchmarks.md, reproduction.md]
  - Developing: [architecture.md, kernel.md]
