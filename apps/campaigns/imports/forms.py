from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminTextInputWidget

from apps.campaigns.imports import delimited
from apps.campaigns.imports.lifecycle import MAX_UPLOAD_BYTES
from apps.campaigns.imports.tables import Refused
from apps.recipients import topics
from notifier.errors import Invalid


def _optional(help_text: str) -> forms.CharField:
    return forms.CharField(required=False, max_length=255, widget=UnfoldAdminTextInputWidget, help_text=help_text)


class UploadForm(forms.Form):
    file = forms.FileField(
        widget=UnfoldAdminFileFieldWidget, help_text=f"CSV or XLSX, up to {MAX_UPLOAD_BYTES >> 20} MiB."
    )
    topic = _optional("Optional. Everybody in the file is subscribed to it.")
    encoding = _optional("Only for a CSV file that is not UTF-8, such as windows-1252.")
    sheet = _optional("Only for a workbook with several lists of people.")

    def clean_file(self) -> Any:
        file = self.cleaned_data["file"]
        if file.size > MAX_UPLOAD_BYTES:
            raise forms.ValidationError(
                f"The file is over {MAX_UPLOAD_BYTES >> 20} MiB. Split it, or use `notifier recipients import`."
            )
        return file

    def clean_topic(self) -> str:
        try:
            return topics.key(topic) if (topic := self.cleaned_data["topic"]) else ""
        except Invalid as error:
            raise forms.ValidationError(error.problems[0].message) from None

    def clean_encoding(self) -> str:
        encoding: str = self.cleaned_data["encoding"]
        try:
            delimited.check_encoding(encoding or "UTF-8")
        except Refused as error:
            raise forms.ValidationError(str(error)) from None
        return encoding
