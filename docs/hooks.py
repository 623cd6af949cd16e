"""Put the README, the changelog and the licence into the site, with no copy under docs/."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    names = "README.md", "CHANGELOG.md", "LICENSE"
    readme, changes, licence = ((ROOT / name).read_text("utf-8") for name in names)
    home = readme.replace("](docs/", "](").replace("](LICENSE)", "](licence.md)")
    files.append(File.generated(config, "CHANGELOG.md", content=changes.replace("](docs/", "](")))
    files.append(File.generated(config, "index.md", content=home))
    files.append(File.generated(config, "licence.md", content=f"# Licence\n\n{licence}"))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """From a page at the top of docs/, `../README.md` is the home page."""
    return markdown.replace("](../README.md", "](index.md")
