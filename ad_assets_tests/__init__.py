import pytest

pytest.register_assert_rewrite("ad_assets_tests.site")
