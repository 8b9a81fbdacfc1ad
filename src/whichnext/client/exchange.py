"""Labels from a file, and the model as one."""

from pathlib import Path

from whichnext.client.files import Streamed, StrPath
from whichnext.client.scope import Scope
from whichnext.shared import limits
from whichnext.shared.api.exchange import LabelImport, ModelInput
from whichnext.shared.errors import TooLarge


class Exchange(Scope):
    def import_labels(
        self,
        file: StrPath,
        *,
        format: str | None = None,
        id_column: str | None = None,
        label_column: str | None = None,
        annotator: str | None = None,
        create_classes: bool = False,
        skip_unmatched: bool = False,
        dry_run: bool = False,
    ) -> LabelImport:
        """A file in any format of `export`. Where rows are wrong, none is saved, and `Invalid.errors` has them all."""
        if Path(file).stat().st_size > limits.UPLOAD_BYTES:
            raise TooLarge(
                f"{file} is over the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB. "
                "Split it; of a zip, give only its labels.csv or annotations.xml."
            )
        columns = {"format": format, "id_column": id_column, "label_column": label_column, "annotator": annotator}
        query = {**columns, "create_classes": create_classes, "skip_unmatched": skip_unmatched, "dry_run": dry_run}
        return self._post(LabelImport, "/label-imports", query=query, content=Streamed(Path(file)))

    def export_model(
        self, to: StrPath, *, version: int | None = None, input: ModelInput | None = None, portable: bool = False
    ) -> Path:
        """As one ONNX file. A `portable` one has only standard operators, and agrees less closely with `predict`."""
        return self._download("/export/model", to, version=version, input=input, portable=portable)
