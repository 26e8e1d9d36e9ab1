"""Staff accounts in the admin's own theme. A host project keeps its own pages for them."""

from django.conf import settings
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from unfold import forms
from unfold.admin import ModelAdmin

import apps.console.campaigning.admin
import apps.console.editing.admin
import apps.console.support.admin  # noqa: F401


class UserAdmin(auth.UserAdmin, ModelAdmin):  # type: ignore[type-arg,misc]
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm


class GroupAdmin(auth.GroupAdmin, ModelAdmin):  # type: ignore[misc]
    pass


if settings.ROOT_URLCONF == "notifier.urls":
    admin.site.unregister([User, Group])
    admin.site.register(User, UserAdmin)
    admin.site.register(Group, GroupAdmin)
