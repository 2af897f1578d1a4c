"""SciKeras's own wrappers, for a subclass of ours that has SciKeras's encoder hooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scikeras import wrappers

from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME


class _WithOwner(wrappers.BaseWrapper):
    """Takes its encoders from one of our wrappers, and copies its fitted attributes to it."""

    _owner: Any

    @contextmanager
    def serving(self, owner: Any, params: dict[str, Any]) -> Iterator[None]:
        """Within the block it can be fitted. Afterwards it holds no builder, so that it pickles."""
        for name in self.__dict__.pop("_user_params", ()):
            del self.__dict__[name]
        super().__init__(**params)
        self._owner = owner
        try:
            with ONE_THREAD_AT_A_TIME:
                yield
            self._update_owner()
        finally:
            del self._owner
            self.model = None

    @property
    def target_encoder(self) -> Any:
        self._update_owner()
        return self._owner.target_encoder

    @property
    def feature_encoder(self) -> Any:
        self._update_owner()
        return self._owner.feature_encoder

    def stock_encoder(self, name: str) -> Any:
        return getattr(super(), name)

    def _build_keras_model(self) -> Any:
        self._update_owner()
        return super()._build_keras_model()

    def _update_owner(self) -> None:
        learned = self._get_metadata()
        learned.pop("model_", None)
        vars(self._owner).update(learned)


class SciKerasClassifier(_WithOwner, wrappers.KerasClassifier):
    pass


class SciKerasRegressor(_WithOwner, wrappers.KerasRegressor):
    pass
