"""Small workbooks, written in each format."""

import datetime
import io
import zipfile

import xlsxwriter
import xlwt

ERROR, COVERED = object(), object()


class Percent(float):
    pass


class Book:
    """Rows to save in each format. A cell above a `COVERED` one is merged with it."""

    def __init__(self, hidden_rows=(), hidden_sheets=(), **sheets):
        self.sheets, self.hidden_rows, self.hidden_sheets = sheets, hidden_rows, hidden_sheets

    @staticmethod
    def cells(rows):
        for row, own in enumerate(rows):
            for column, cell in enumerate(own):
                below = (later[column] is COVERED for later in rows[row + 1 :])
                yield row, column, cell, [*below, False].index(False)

    def xlsx(self):
        with xlsxwriter.Workbook(raw := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
            for name, rows in self.sheets.items():
                sheet = book.add_worksheet(name)
                sheet.hide() if name in self.hidden_sheets else sheet.activate()
                for row in self.hidden_rows:
                    sheet.set_row(row, options={"hidden": True})
                for row, column, cell, spanned in self.cells(rows):
                    if cell is ERROR:
                        sheet.write_formula(row, column + 1, "=1/0", None, "#DIV/0!")
                    elif spanned and cell is not COVERED:
                        sheet.merge_range(row, column + 1, row + spanned, column + 1, cell)
                    elif isinstance(cell, Percent):
                        sheet.write_number(row, column + 1, cell, book.add_format({"num_format": "0%"}))
                    elif cell is not COVERED:
                        sheet.write(row, column + 1, cell)
        return raw.getvalue()

    def xls(self):
        book = xlwt.Workbook()
        for name, rows in self.sheets.items():
            sheet = book.add_sheet(name)
            sheet.visibility = int(name in self.hidden_sheets)
            for row in self.hidden_rows:
                sheet.row(row).hidden = True
            for row, column, cell, spanned in self.cells(rows):
                shown = (
                    "0%" if isinstance(cell, Percent) else "D/M/YY" if isinstance(cell, datetime.date) else "General"
                )
                if cell is ERROR:
                    sheet.row(row).set_cell_error(column, "#DIV/0!")
                elif cell is not COVERED:
                    style = xlwt.easyxf(num_format_str=shown)
                    sheet.write_merge(row, row + spanned, column, column, cell, style) if spanned else sheet.write(
                        row, column, cell, style
                    )
        book.save(raw := io.BytesIO())
        return raw.getvalue()

    def ods(self):
        tables = ""
        for name, rows in self.sheets.items():
            lines = [""] * len(rows)
            for row, _, cell, spanned in self.cells(rows):
                lines[row] += self._ods_cell(cell, spanned)
            shown = ['table:visibility="filter"' * (row in self.hidden_rows) for row in range(len(rows))]
            body = "".join(
                f"<table:table-row {x}>{line}</table:table-row>" for x, line in zip(shown, lines, strict=True)
            )
            style = "hidden" if name in self.hidden_sheets else "shown"
            tables += f'<table:table table:name="{name}" table:style-name="{style}">{body}{ODS_PADDING}</table:table>'
        return ods(tables)

    @staticmethod
    def _ods_cell(cell, spanned):
        if cell is COVERED:
            return "<table:covered-table-cell/>"
        if cell is ERROR:
            about, cell = 'office:value-type="string" office:string-value="" calcext:value-type="error"', "#DIV/0!"
        elif isinstance(cell, datetime.date):
            about = f'office:value-type="date" office:date-value="{cell}"'
        elif isinstance(cell, int | float):
            about = (
                f'office:value-type="{"percentage" if isinstance(cell, Percent) else "float"}" office:value="{cell}"'
            )
        else:
            about = 'office:value-type="string"'
        text = "" if cell is None else f"<text:p>{cell}</text:p>"
        return f'<table:table-cell {about} table:number-rows-spanned="{spanned + 1}">{text}</table:table-cell>'


ODS_PADDING = (
    '<table:table-row table:number-rows-repeated="1048000">'
    '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
)


def ods(tables):
    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("office", "style", "table", "text")
    )
    spaces += ' xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    styles = '<style:style style:name="hidden"><style:table-properties table:display="false"/></style:style>'
    with zipfile.ZipFile(raw := io.BytesIO(), "w") as archive:
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
            f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body></office:document-content>",
        )
    return raw.getvalue()
