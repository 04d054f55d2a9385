import pytest
import streamlit as st


@pytest.fixture(autouse=True)
def single_user_mode(set_limits):
    set_limits(shared=False)
    yield
    st.cache_resource.clear()
