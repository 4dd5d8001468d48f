"""The class list: search, item model and item delegate."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from llr_labeler.domain.classes import LabelClass
from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.painting import create_rounded_path, draw_key_badge, draw_square_thumbnail
from llr_labeler.gui.widgets import format_tooltip

NEW_CLASS_ID = -1  # identifies the entry that creates a class from the search text
_ITEM_HEIGHT, _BADGE_SIDE, _EXAMPLE_SIDE = 38, 24, 30
_ModelIndex = QModelIndex | QPersistentModelIndex
_Alignment = Qt.AlignmentFlag


def search_classes(classes: Iterable[LabelClass], text: str) -> tuple[list[LabelClass], int | None]:
    """Return the entries for `text`, and the index that Enter selects (None if ambiguous)."""
    text = unicodedata.normalize("NFC", text).strip()
    if not text:
        return list(classes), None
    query = text.casefold()
    matches = [label_class for label_class in classes if query in label_class.name.casefold()]
    matches.sort(
        key=lambda match: (
            match.name != text,
            match.name.casefold() != query,
            not match.name.casefold().startswith(query),
        )
    )
    if matches and matches[0].name == text:
        return matches, 0
    entries = [*matches, LabelClass(NEW_CLASS_ID, text, 0)]
    prefix_match_count = sum(match.name.casefold().startswith(query) for match in matches)
    if not prefix_match_count:
        return entries, len(matches)
    return entries, 0 if prefix_match_count == 1 or matches[0].name.casefold() == query else None


class ClassListModel(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.classes: list[LabelClass] = []

    def set_classes(self, classes: list[LabelClass]) -> None:
        if classes != self.classes:
            self.beginResetModel()
            self.classes = classes
            self.endResetModel()

    def rowCount(self, parent: _ModelIndex | None = None) -> int:
        return len(self.classes)

    def data(self, index: _ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(self.classes[index.row()].name)
        return self.classes[index.row()].name if role == Qt.ItemDataRole.DisplayRole else None


class ClassItemDelegate(QStyledItemDelegate):
    def __init__(self, session: ProjectSession, model: ClassListModel, parent: QWidget) -> None:
        super().__init__(parent)
        self.example_rows: dict[int, int] = {}  # by class id
        self._session = session
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: _ModelIndex) -> QSize:
        return QSize(0, _ITEM_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _ModelIndex) -> None:
        label_class, colors = self._model.classes[index.row()], theme.get_colors()
        rect, metrics = QRectF(option.rect).adjusted(0, 1, 0, -1), option.fontMetrics
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_selected = option.state & QStyle.StateFlag.State_Selected
        if is_selected or option.state & QStyle.StateFlag.State_MouseOver:
            background = QColor(colors.accent_soft if is_selected else colors.hover)
            painter.fillPath(create_rounded_path(rect, 6), background)
        center_y = rect.center().y()
        badge_rect = QRectF(rect.left() + 6, center_y - _BADGE_SIDE / 2, _BADGE_SIDE, _BADGE_SIDE)
        text_rect = rect.adjusted(_BADGE_SIDE + 16, 0, -6, 0)
        if label_class.id == NEW_CLASS_ID:
            title = f"New class “{label_class.name}”"
            draw_key_badge(painter, badge_rect, QColor(colors.border), "+")
        else:
            title, color = label_class.name, theme.get_class_color(label_class.colour)
            draw_key_badge(painter, badge_rect, color, label_class.key.upper())
            example_rect = QRectF(0, center_y - _EXAMPLE_SIDE / 2, _EXAMPLE_SIDE, _EXAMPLE_SIDE)
            example_rect.moveRight(text_rect.right())
            self._draw_example(painter, example_rect, label_class.id)
            text_rect.setRight(example_rect.left() - 8)
            count_text = f"{self._session.snapshot.class_counts.get(label_class.id, 0):,}"
            painter.setPen(QColor(colors.muted))
            painter.drawText(text_rect, _Alignment.AlignRight | _Alignment.AlignVCenter, count_text)
            text_rect.setRight(text_rect.right() - metrics.horizontalAdvance(count_text) - 6)
        painter.setPen(QColor(colors.text))
        title = metrics.elidedText(title, Qt.TextElideMode.ElideRight, int(text_rect.width()))
        painter.drawText(text_rect, _Alignment.AlignVCenter | Qt.TextFlag.TextSingleLine, title)
        painter.restore()

    def _draw_example(self, painter: QPainter, rect: QRectF, class_id: int) -> None:
        row = self.example_rows.get(class_id)
        side = 2 * _EXAMPLE_SIDE * painter.device().devicePixelRatioF()
        pixmap = None if row is None else self._session.thumbnails.get_pixmap(row, side)
        draw_square_thumbnail(painter, rect, pixmap)
